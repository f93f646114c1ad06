"""Random loop nests in C, free of undefined behaviour for any sizes from 0 to a kernel's limit.

Every index lies in 0..limit, and every subscript of a typed row in 0..2*limit+7. Integer data is
unsigned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import ClassVar

from tree import Kernel, Node, block

ELEMENTS = ["double", "double", "float", "uint32_t", "uint32_t", "uint64_t", "uint16_t", "uint8_t"]
INDICES = ["int", "int", "int", "long", "long", "unsigned", "size_t", "short"]
SIZES = ["n", "m", "p"]

Indices = Sequence[str]


@dataclass
class Writer:
    elements: ClassVar[Sequence[str]] = ELEMENTS
    indices: ClassVar[Sequence[str]] = INDICES
    oddnesses: ClassVar[Sequence[float]] = (0.03, 0.1, 0.2, 0.35)

    random: Random
    element: str
    index: str
    # How often a choice leaves the plain path that optimisers like best.
    oddness: float
    rank: int = 2
    depth: int = 0
    layouts: dict[str, str] = field(default_factory=dict)
    upper: dict[str, str] = field(default_factory=dict)

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def odd(self, plain: str, *others: str) -> str:
        return self.pick(*others) if self.chance(self.oddness) else plain

    def shuffled(self, items: Indices) -> list[str]:
        return self.random.sample(items, len(items))

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")

    def loop(self, v: str, outer: Indices) -> str:
        self.depth = max(self.depth, len(outer) + 1)
        size = self.upper[v]
        o = self.pick(*outer) if outer else "2"
        low = self.odd("0", "1", "2", o, f"{o} + 1", f"{o} / 2", f"MAX({o}, 3) - 3")
        high = self.odd(
            size,
            *(f"MIN({size}, {limit})" for limit in (o, f"{o} + 1", f"{o} + 4", "3", "p")),
            f"{size} / 2",
            f"({size} & ~3)",
            f"(I)call->{size}" if size in SIZES else size,
        )
        kind = self.odd("I", *INDICES, "uint16_t")
        return self.odd(
            f"for ({kind} {v} = {low}; {v} < {high}; {v}++)",
            f"for ({kind} {v} = {low}; {v} < {high}; {v} += {self.pick('2', '3')})",
            f"for ({kind} {v} = {low}; {v} <= {high}; {v}++)",
            f"for ({kind} {v} = 0; {v} != {high}; {v}++)",
            f"for ({kind} {v} = {high}; {v}-- > {low};)",
            f"for (long {v} = (long){high} - 1; {v} >= (long)({low}); {v}--)",
        )

    def nest(self, indices: Indices, outer: Indices, body: Callable[[], list[Node]]) -> Node:
        head = self.loop(indices[0], outer)
        if len(indices) == 1:
            return block(head, *body())
        return block(head, self.nest(indices[1:], [*outer, indices[0]], body))

    def subscript(self, v: str, live: Indices) -> str:
        other, shift = self.pick(*live), self.pick("1", "2", "3")
        if v not in live:
            return v
        size = self.upper[v]
        return self.odd(
            v,
            *[f"{v} + {shift}"] * 4,
            *[f"{size} + 1 - {v}"] * 2,
            f"({v} + {self.pick(shift, size, 'p')}) % ({size} + 1)",
            f"{v} + {other}",
            f"2 * {v} + {shift}",
            f"{v} / 2",
            f"{v} % 3",
            f"({v} & 1)",
            f"MAX({v}, 1) - 1",
            f"MIN({v} + 1, p)",
            other,
            shift,
        )

    def place(self, array: str, wanted: Indices, live: Indices) -> str:
        parts = [f"({self.subscript(v, live)})" for v in wanted]
        layouts = ["flat", "flat", "fixed", "variable", self.odd("flat", "flagged")]
        layouts += ["rows"] * (array == "d")
        layout = self.layouts.setdefault(array, self.pick(*layouts))
        if len(parts) == 3:
            self.rank = 3
            return f"{array}[({parts[0]} * ld + {parts[1]}) * ld + {parts[2]}]"
        if len(parts) == 1:
            v = parts[0]
            wraps = [f"(uint8_t)({v} + 240)", f"(int8_t)({v} + 110)", f"(long){v} * {v} % 7"]
            return f"{array}[{self.odd(v, *[v] * 6, *wraps)}]"
        row, column = parts
        return {
            "flat": f"{array}[{row} * ld + {column}]",
            "flagged": f"{array}[p & 1 ? {column} * ld + {row} : {row} * ld + {column}]",
            "fixed": f"((T(*)[ROW]){array})[{row}][{column}]",
            "variable": f"(((T(*)[ld]){array})[{row}] + 0)[{column}]",
            "rows": f"rows[{row}][{column}]",
        }[layout]

    def at(self, array: str, wanted: Indices, live: Indices) -> str:
        return f"AT({self.place(array, wanted, live)})"

    def any_element(self, live: Indices, arrays: str = "abcd") -> str:
        array = self.pick(*arrays)
        wanted = [*self.shuffled(live), "0"][: 1 if array == "b" else 2]
        return self.at(array, wanted, live)

    def combine(self, x: str, y: str) -> str:
        if self.is_real:
            plain = self.pick(f"({x} * {y})", f"((T)0.5 * {x} + {y})", f"({x} - {y} * (T)0.25)")
            calls = [f"(T)__builtin_sqrt(__builtin_fabs({x}))", f"(T)(__builtin_sinf({x}) + {y})"]
            # These set errno for some operands, each to another value.
            calls += [f"(T)__builtin_sqrt({x} + 0.9)", f"(T)MIN(__builtin_exp(740 * {x}), 1)"]
            others = [f"MIN({x}, {y})", f"({x} / (2 + {y} * {y}))", f"(T)(0.3 * {x})"]
            return self.odd(plain, *others, self.pick(*calls))
        plain = self.pick(f"(T)(1u * {x} * {y})", f"(T)(3u * {x} + {y})", f"(T)({x} ^ {y} >> 1)")
        return self.odd(plain, f"MAX({x}, {y})", f"(T)({y} % 4 ? {x} / ({y} % 4) : 7)")

    def value(self, live: Indices, leaves: int = 2) -> str:
        if leaves > 1:
            return self.combine(self.value(live, leaves - 1), self.value(live, 1))
        return self.odd(self.any_element(live), "s", "t", "u", f"(T){self.pick(*live)}", "(T)3")

    def test(self, live: Indices) -> str:
        v, w = self.pick(*live), self.pick(*live, *SIZES)
        data = f"{self.any_element(live)} {'> 0' if self.is_real else '& 2'}"
        return self.pick(
            *[data] * 4,
            f"{v} < {w}",
            f"{v} != {w}",
            f"{v} + 2 >= {w} && {v} < 9",
            f"({v} + {w}) % 2",
            f"(unsigned)({v} - 2) < {w}",
            f"{v} == 0 || {data}",
            "p > 4",
            self.pick(f"{v} * ld + {w} < n * ld", f"(long){v} * p < m", f"{v} * (p & 3) != {w}"),
        )

    def update(self, target: str, value: str) -> Node:
        if self.chance(self.oddness):
            return Node(f"{target} = {self.combine(target, value)};")
        return Node(f"{target} {self.pick('+=', '+=', '-=')} {value};")

    def disturbed(self, live: Indices, *nodes: Node) -> list[Node]:
        """The nodes, now and then under a condition or beside another statement."""
        body = list(nodes)
        if self.chance(self.oddness / 2):
            body = [block(f"if ({self.test(live)})", *body)]
        if self.chance(self.oddness / 2):
            body.insert(self.random.randint(0, len(body)), self.statement(live))
        return body

    def statement(self, live: Indices) -> Node:
        value, target = self.value(live, self.random.randint(1, 3)), self.any_element(live, "acd")
        v, w, scalar = self.pick(*live), self.pick(*live, *SIZES), self.pick("s", "t", "u")
        row = self.place("c", [v, "0"], live)
        source = self.place("a", [v, "1"], live)
        joined = f"at = {v} + 1, t += 1; else at = {self.subscript(v, live)};"
        if self.chance(0.6):
            return self.update(target, value) if self.chance(0.5) else Node(f"{target} = {value};")
        return self.random.choice(
            [
                self.update(scalar, value),
                self.update(scalar, value),
                Node(f"{scalar} = {value};"),
                Node(f"{{ T next = {value}; if (next < s) s = next, t = (T){v}; }}"),
                Node(f"{{ T made = {value}; if ({self.test(live)}) {scalar} += made; }}"),
                Node(f"if ({self.test(live)}) {scalar} += {value} / (2 + {target} * {target});"),
                Node(f"u = t, t = s, s = {value};"),
                Node(
                    f"{{ T old = {target}; {target} = {value}; {self.any_element(live)} = old; }}"
                ),
                Node(f"if ({self.test(live)}) {target} = {value}; else {scalar} += {target};"),
                Node(f"if ({v} > {w} + {self.pick('2', '30')}) {self.pick('break', 'goto done')};"),
                Node(f"if ({self.test(live)}) continue;"),
                Node(f"switch ({v} % 4) {{ case 0: {target} = {value}; case 2: {scalar} += 1; }}"),
                Node(f"if ({v} == 5 || {v} == 9 || {v} == 12 || {v} == 30 || {v} == 33) break;"),
                Node(f"{{ I at; if ({self.test(live)}) {joined} AT(c[at]) += {value}; }}"),
                Node(f"__builtin_memset(SPAN({row}, m), 0, m * sizeof(T));"),
                Node(f"__builtin_memmove(SPAN({row}, m), SPAN({source}, m), m * sizeof(T));"),
                Node(f"AT(d[{self.any_element(live)} > (T)0.5 ? {v} : 1]) += {value};"),
            ]
        )

    def free_form(self, outer: Indices = ()) -> list[Node]:
        nodes = []
        for _ in range(self.random.choice([1, 1, 2, 2, 3] if len(outer) > 1 else [1, 1, 2])):
            if self.chance([1, 0.8, 0.25, 0][len(outer)]):
                v = "ijk"[len(outer)]
                node = block(self.loop(v, outer), *self.free_form([*outer, v]))
            else:
                node = self.statement(outer)
            guarded = outer and self.chance(0.15)
            nodes.append(block(f"if ({self.test(outer)})", node) if guarded else node)
        return nodes

    def product(self) -> list[Node]:
        """Sums over `k`, in place as in a factorisation, or into another array."""
        batch = ["h"] if self.chance(0.12) else []
        free = [*batch, *self.shuffled("ij")]
        live = [*free, "k"]
        first, second = tuple(self.pick("ad", "ad", "ad", "aa", "ab", "cc", "ac"))
        left = self.at(first, self.shuffled("ik"), live)
        right = self.at(second, self.shuffled("kj")[: 1 if second == "b" else 2], live)
        term = self.combine(self.odd(left, f"(T)(u * (T)1 + {left})"), right)
        target = self.at("c", [*batch, *self.odd("ij", "i", "ji")], free)
        if self.chance(0.4):
            step = self.update(target, term)
            if self.chance(0.2):
                step = block(f"if ({left} {self.pick('!= 0', '!= 0', '> 0')})", step)
            return [self.nest(self.shuffled(live), [], lambda: self.disturbed(live, step))]
        total = self.pick("s", "sum", "sum", target)
        start = Node(f"{'T ' * (total == 'sum')}{total} = {self.pick('0', target)};")
        summing = self.nest("k", free, lambda: self.disturbed(live, self.update(total, term)))
        finish = Node(f"{target} = {self.pick(total, self.combine(total, self.value(free, 1)))};")
        return [self.nest(free, [], lambda: self.disturbed(free, start, summing, finish))]

    def sweep(self, to: str, source: str, outer: Indices, space: str) -> Node:
        live = [*outer, *space]

        def near(array: str, shifts: str) -> str:
            return self.at(array, [f"{v} + {self.pick(*shifts)}" for v in space], live)

        value = near(source, "012")
        for _ in range(self.random.randint(1, 3)):
            value = self.combine(value, near(self.odd(source, to, "d"), "0112"))
        step = Node(f"{near(to, '1')} = {value};")
        order = self.shuffled(space) if self.chance(0.4) else list(space)
        return self.nest(order, outer, lambda: self.disturbed(live, step))

    def stencil(self) -> list[Node]:
        space, arrays = self.pick("i", "ij", "ij", "ij"), self.pick("aa", "ca ac", "ca dc", "ca")
        if self.chance(0.25):
            return [self.sweep(pair[0], pair[1], [], "ij") for pair in arrays.split()]
        head = self.loop("h", [])
        sweeps = [self.sweep(pair[0], pair[1], "h", space) for pair in arrays.split()]
        return [block(head, *sweeps, *(self.swap() if arrays == "ca" else []))]

    def swap(self) -> list[Node]:
        return [Node("{ T *other = a; a = c; c = other; }")]

    def window(self) -> list[Node]:
        """A filter, whose taps may be so few that LLVM unrolls them."""
        space = self.pick("i", "ij", "ij")
        taps = "kh"[: len(space)]
        self.upper |= dict.fromkeys(taps, self.pick("2", "3", "3", "5", "7", "p"))
        live = [*space, *taps]
        shifted = [f"{v} + {tap}" for v, tap in zip(space, taps, strict=True)]
        if self.chance(self.oddness):
            shifted = [f"MIN(MAX({v}, 1) - 1, n)" for v in shifted]
        weight = self.at("d", taps, live) if len(taps) > 1 else self.at("b", taps, live)
        term = self.combine(self.at(self.odd("a", "c"), shifted, live), weight)
        target = self.at("c", self.shuffled(space), space)
        total = self.pick("sum", "sum", target)
        summing = self.nest(taps, space, lambda: self.disturbed(live, self.update(total, term)))
        body = [Node("T sum = 0;"), summing, Node(f"{target} = {self.combine(total, 'u')};")]
        return [self.nest(self.shuffled(space), [], lambda: self.disturbed(space, *body))]

    def moving(self) -> list[Node]:
        """A subscript that a variable carries from one iteration to the next."""
        capped = ["LEAST(at, p)", "at - LEAST(at, 2)", "LEAST(at + 1, p)"]
        step = Node(f"at = {self.pick('i', 'i + 1', 'p', 'at + 1', 'at + (p & 1)', *capped)};")
        target, source = self.at("c", ["at", "j"], "ij"), self.at("c", "ij", "ij")
        body = [self.update(target, self.combine(source, self.value("ij", 1))), step]
        start = Node(f"{self.pick('I', 'size_t')} at = {self.pick('0', '3', 'n', 'm')};")
        return [self.nest("j", [], lambda: [start, self.nest("i", "j", lambda: body)])]

    def own_row(self, loop: str, fill: str) -> Node:
        """One node, so that no reduction leaves the row without values."""
        clear = "__builtin_memset(own, 0, sizeof own);"
        return Node(f"T own[ROW]; {self.odd(f'{loop} {fill}', clear)}")

    def scratch(self) -> list[Node]:
        """Fills a row and uses it, in every iteration of the loops around."""
        outer = self.pick("i", "i", "hi")
        self.upper["k"] = self.upper["j"] = "m"
        name = self.pick("b", "kept", "own")

        def cell(v: str) -> str:
            return f"AT(b[{v}])" if name == "b" else f"{name}[{v}]"

        def stage() -> list[Node]:
            with_j, with_k = [*outer, "j"], [*outer, "k"]
            every = "for (I j = 0; j < m; j++)"
            fill = f"{cell('j')} = {self.any_element(with_j, 'ad')};"
            first = block(self.loop("j", outer), *self.disturbed(with_j, Node(fill)))
            if name == "own":
                first = self.own_row(every, fill)
            summed = self.combine(self.at("a", "ik", with_k), self.at("d", "kj", [*with_k, "j"]))
            self.depth = max(self.depth, len(outer) + 2)
            add = block(every, block(self.loop("k", with_j), Node(f"{cell('j')} += {summed};")))
            use = self.update(
                self.at("c", self.shuffled("ij"), with_j), cell(self.odd("j", "m - 1 - j"))
            )
            return [first, *[add] * self.chance(0.5), block(every, *self.disturbed(with_j, use))]

        def stages() -> list[Node]:
            return [block("", *stage()) for _ in range(self.random.choice([1, 1, 2]))]

        return [self.nest(outer, [], stages), *[Node("t += kept[1];")] * self.chance(0.5)]

    def shapes(self) -> dict[Callable[[], list[Node]], int]:
        """The kinds of nest, each with its weight."""
        common = {self.product: 4, self.free_form: 2, self.stencil: 2, self.scratch: 2}
        return common | {self.window: 1, self.moving: 1}

    def choose_bounds(self) -> None:
        self.upper = {v: self.odd(self.pick(*SIZES), *SIZES, "3", "8", "11") for v in "hijk"}

    def nests(self) -> list[Node]:
        shapes, count = self.shapes(), self.random.choice([1, 1, 1, 1, 2])
        parts = self.random.choices(list(shapes), weights=list(shapes.values()), k=count)
        return [node for part in parts for node in part()]

    def kernel(self, seed: int, large: bool, body: list[Node]) -> Kernel:
        """`large` sizes pass the thresholds that `force` drops."""
        limit = 11 if self.depth > 3 or self.rank > 2 else 40
        if large and limit == 40:
            limit = 200 if self.depth < 3 else 72
        # Swapping would mix what two `restrict` pointers reach.
        restrict = self.chance(0.15) and "other" not in str(body)
        facts = (self.element, self.index, self.rank, limit, restrict, self.chance(0.2))
        return Kernel(seed, *facts, tuple(body), tuple(self.layouts.items()))


def start(kind: type[Writer], seed: int) -> Writer:
    random = Random(seed)
    element, index = random.choice(kind.elements), random.choice(kind.indices)
    writer = kind(random, element, index, oddness=random.choice(kind.oddnesses))
    writer.choose_bounds()
    return writer


def generate(seed: int, large: bool, kind: type[Writer] = Writer) -> Kernel:
    writer = start(kind, seed)
    return writer.kernel(seed, large, writer.nests())
