"""Writes kernels and their surroundings as one file, which is valid as C and as C++."""

from collections.abc import Iterator, Sequence

from tree import Kernel, Node, Table

LINKAGES = {
    "external": "",
    "external, never inlined": "NOINLINE",
    "static": "static",
    "static, never inlined": "static NOINLINE",
    "always inlined": "static inline __attribute__((always_inline))",
    "shared": "SHARED_INLINE",
    "shared, never inlined": "SHARED_INLINE NOINLINE",
    "weak": "WEAK",
    "hidden": "HIDDEN",
    "alias": "NOINLINE",
}
# Subscripts that wrap reach this far to both sides of an array.
MARGIN = 256


def lines(node: Node, indent: str) -> Iterator[str]:
    if node.body is None:
        yield indent + node.text
        return
    yield indent + f"{node.text} {{".lstrip()
    for inner in node.body:
        yield from lines(inner, indent + "  ")
    yield indent + "}"


class Parts:
    """The lines of one kernel's source, by the place where they go."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.macros = {"T": kernel.element, "I": kernel.index, "ROW": str(kernel.row)}
        self.globals: list[str] = []
        # In the kernel, around its nests.
        self.entry: list[str] = []
        self.exit: list[str] = []
        # In the caller. No call parts `close_before` from the kernel's, or that from `close_after`,
        # so LLVM may carry values across it if it believes that the kernel leaves them alone.
        self.before: list[str] = []
        self.close_before: list[str] = []
        self.close_after: list[str] = []
        self.after: list[str] = []
        # In a function that the nest may call.
        self.callback: list[str] = []
        self.arguments = {array: f"(T *)c->array[{at}]" for at, array in enumerate("abcd")}
        self.arguments["rows"] = "(T **)c->rows"
        for table in kernel.surroundings.tables:
            self.add_table(table)
        for name, storage in kernel.surroundings.scalars:
            self.add_scalar(name, storage)

    def name(self, stem: str) -> str:
        return f"NAME({stem}_{self.kernel.seed})"

    def add_scalar(self, name: str, storage: str) -> None:
        self.macros[name] = self.name(f"scalar_{name}")
        self.globals.append(f"{storage} T {name};")
        self.close_before.append(f"{name} = 2;")
        self.close_after.append(f"T last_{name} = {name};")
        self.after.append(f"OBSERVE(last_{name});")
        self.callback.append(f"OBSERVE({name});")

    def add_table(self, table: Table) -> None:
        array, name = table.array, self.name(f"table_{table.array}")
        cells = self.kernel.row ** (1 if array == "b" else self.kernel.rank) + 2 * MARGIN
        start = f"{name} + {MARGIN}"
        fill, show = f"FILL({name}, {cells}, {'abcd'.index(array)});", f"SHOW({name}, {cells});"
        if table.route == "own":
            self.entry += [f"T {name}[{cells}];", fill, f"{array} = {start};"]
            self.exit.append(show)
            return
        if table.route == "borrowed":
            self.before.append(f"T {name}[{cells}];")
        else:
            self.globals.append(f"{table.storage} T {name}[{cells}];")
            self.callback.append(f"OBSERVE({name}[{MARGIN + 1}]);")
        self.before.append(fill)
        self.close_before.append(f"{name}[{MARGIN}] = {name}[{MARGIN + 2}];")
        self.close_after.append(f"T first_{array} = {name}[{MARGIN}];")
        self.after += [f"OBSERVE(first_{array});", show]
        self.route(table, name, cells)
        if array == "d":
            self.add_rows(table, start)

    def route(self, table: Table, name: str, cells: int) -> None:
        array, start = table.array, f"{name} + {MARGIN}"
        # An alias names its target by symbol, and C++ mangles that of a static variable.
        if table.route == "aliased" and table.storage in ("", "HIDDEN", "WEAK") and array != "b":
            alias = self.name(f"alias_{array}")
            self.globals.append(f"extern T {alias}[{cells}] ALIAS({name});")
            self.entry.append(f"a = {start}, {array} = {alias} + {MARGIN};")
        elif table.route in ("named", "aliased"):
            self.entry.append(f"{array} = {start};")
        elif table.route == "pointer":
            pointer = self.name(f"pointer_{array}")
            self.globals.append(f"static T *{pointer};")
            self.before.append(f"{pointer} = {start};")
            self.entry.append(f"{array} = {pointer};")
        else:
            self.arguments[array] = start

    def add_rows(self, table: Table, start: str) -> None:
        """The rows of `d` lie in the table, in falling order."""
        rows = self.name("rows")
        if table.route == "named" and "__thread" not in table.storage:
            addresses = (f"{start} + {row} * ROW" for row in reversed(range(self.kernel.row)))
            self.globals.append(f"static T *{rows}[] = {{{', '.join(addresses)}}};")
            self.entry.append(f"rows = {rows};")
            return
        self.before.append(f"T *{rows}[ROW];")
        self.before.append(
            f"for (volatile int row = 0; row < ROW; row = row + 1) "
            f"{rows}[row] = {start} + (ROW - 1 - row) * ROW;"
        )
        self.arguments["rows"] = rows

    def function(self) -> list[str]:
        kernel, name = self.kernel, f"NAME(k{self.kernel.seed})"
        usual = "static inline" if kernel.inlined else "NOINLINE"
        linkage = next((LINKAGES[each] for each in kernel.surroundings.linkage), usual)
        pointer = "T *__restrict " if kernel.restrict else "T *"
        parameters = f"I n, I m, I p, I ld, {', '.join(pointer + array for array in 'abc')}, T *d,"
        parameters += "\n    T **rows, T alpha, T beta, T nought, const struct call *call"
        scalars = [f"{v} = {at}" for at, v in enumerate("stu", 1) if v not in self.macros]
        scalars += ["*results = (T *)call->results", "kept[ROW] = {0}"]
        alias = f"void {self.name('alias')}({parameters}) ALIAS({name});"
        return [
            f"{linkage} void {name}({parameters}) {{",
            f"  T {', '.join(scalars)};",
            *(f"  {line}" for line in self.entry),
            *(line for node in kernel.body for line in lines(node, "  ")),
            "  results[0] = s, results[1] = t, results[2] = u;",
            "done:;",
            *(f"  {line}" for line in self.exit),
            "}",
            *[alias] * ("alias" in kernel.surroundings.linkage),
        ]

    def call(self, constants: tuple[tuple[str, int], ...]) -> str:
        kernel = self.kernel
        aliased = "alias" in kernel.surroundings.linkage
        name = self.name("alias") if aliased else f"NAME(k{kernel.seed})"
        sizes = [str(dict(constants).get(size, f"c->{size}")) for size in ("n", "m", "p", "ld")]
        factors = [kernel.factors[0] or "c->alpha", kernel.factors[1] or "c->beta", "c->nought"]
        words = ", ".join([*sizes, *self.arguments.values(), *factors])
        if not constants:
            return f"{name}({words}, c);"
        # Some bounds are read from the structure, and must agree with the arguments.
        changes = " ".join(f"fixed.{size} = {value};" for size, value in constants)
        return f"{{ struct call fixed = *c; {changes} {name}({words}, &fixed); }}"

    def source(self) -> str:
        kernel, around = self.kernel, self.kernel.surroundings
        if "CALLBACK" in str(kernel.body):
            self.macros["CALLBACK"] = self.name("callback")
            self.globals.append(
                f"static NOINLINE void CALLBACK(void) {{ {' '.join(self.callback)} }}"
            )
        calls = [self.call(constants) for constants in (around.constants, *around.calls)]
        caller = [*self.before, *self.close_before, *calls, *self.close_after, *self.after]
        return "\n".join(
            [
                *(f"#define {name} {text}" for name, text in self.macros.items()),
                *self.globals,
                *self.function(),
                f"static void NAME(call_k{kernel.seed})(const struct call *c) {{",
                *(f"  {line}" for line in caller),
                "}",
                *(f"#undef {name}" for name in self.macros),
                "",
            ]
        )


def table(kernels: Sequence[Kernel], may_overlap: bool) -> str:
    def entry(kernel: Kernel) -> str:
        overlaps = may_overlap and not kernel.restrict and not kernel.data
        facts = f"{int(kernel.is_real)}, {kernel.rank}, {kernel.limit}, {int(overlaps)}"
        data = kernel.data or "oooo"
        return f'  {{NAME(call_k{kernel.seed}), sizeof({kernel.element}), {facts}, "{data}"}},'

    return "\n".join(["const struct kernel NAME(kernels)[] = {", *map(entry, kernels), "};\n"])


def catalogue(kernels: Sequence[Kernel]) -> str:
    """The driver's list of kernels that are written in Fortran, where arguments must not overlap."""
    callers = (f"void call_k{kernel.seed}(const struct call *);" for kernel in kernels)
    return "\n".join(['#include "kernel.h"\n', *callers, table(kernels, may_overlap=False)])


def program(kernels: Sequence[Kernel]) -> str:
    sources = [Parts(kernel).source() for kernel in kernels]
    hooks = ['#include "hooks.h"'] * any("weak_" in each or "absent_" in each for each in sources)
    head = ['#include "kernel.h"', "BEGIN_C", *hooks, *kernels[0].surroundings.namesakes, ""]
    return "\n".join([*head, *sources, table(kernels, may_overlap=True), "END_C\n"])
