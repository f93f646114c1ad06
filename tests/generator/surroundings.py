"""Varies what stands around a nest in C: linkage, names, globals, hooks, callers and scopes."""

from dataclasses import replace
from random import Random

from c_source import LINKAGES
from tree import Kernel, Node, Surroundings, Table, block

STORAGES = ["static", "static", "static", "", "WEAK", "HIDDEN", "static __thread", "__thread"]
ROUTES = [
    # The kernel names the table.
    *["named"] * 3,
    # It names an alias, and `a` is the table itself.
    "aliased",
    # The caller passes the address, or stores it in a global pointer.
    *["passed"] * 2,
    "pointer",
    # The table is a local array, in a scope of the kernel's or of the caller's.
    "own",
    "borrowed",
]
# What the fast version, its guard or its trace might call. No kernel does.
UNCALLED = ["free", "malloc", "calloc", "aligned_alloc", "posix_memalign", "qsort", "mmap"]
UNCALLED += ["munmap", "getenv", "abort", "atexit", "write", "dprintf", "fma", "fmaf"]
SIGNATURES = {
    "free": "void free(void *p) { note(1); }",
    "malloc": "void *malloc(size_t bytes) { note(2); return 0; }",
    "qsort": "void qsort(void *p, size_t n, size_t size, int (*f)(const void *, const void *)) "
    "{ note(3); }",
}
# LLVM itself may call these at any point, so they have to work.
WORKING = [
    (
        "void *memset(void *to, int byte, size_t n) "
        "{ while (n--) ((volatile char *)to)[n] = byte; return to; }"
    ),
    (
        "void *memcpy(void *to, const void *from, size_t n) "
        "{ while (n--) ((volatile char *)to)[n] = ((const char *)from)[n]; return to; }"
    ),
]
# `hooks.c` overrides the weak definitions that these call.
HOOKS = [
    "weak_hook(SPAN(c[0], 1));",
    "weak_nest(SPAN(c[0], 1), 0, 0);",
    "t += weak_value();",
    "t += weak_constant;",
    "if (absent_hook) absent_hook();",
    "CALLBACK();",
]
EARLY = """{ T early[ROW]; FILL(early, ROW, 1);
    for (I i = 0; i < n; i++) for (I j = 0; j < m; j++) AT(c[j * ld + i]) += early[j]; }"""
LATE = """{ T late[ROW]; for (I j = 0; j < m; j++) late[j] = 0;
    for (I j = 0; j < m; j++) for (I i = 0; i < n; i++) late[j] += AT(c[i * ld + j]);
    { T beside[ROW]; FILL(beside, ROW, 1); SHOW(late, m); SHOW(beside, ROW); } }"""
LIBM = """for (I i = 0; i < n; i++) for (I j = 0; j < m; j++)
    AT(c[j * ld + i]) += (T)__builtin_{}(__builtin_fabs(AT(b[i])));"""


def choose_namesakes(random: Random) -> tuple[str, ...]:
    """Static definitions for one file, with libc's names and other meanings."""
    if random.random() < 0.6:
        return ()
    found = []
    for name in UNCALLED:
        if random.random() < (0.5 if name in SIGNATURES else 0.15):
            function = f"long {name}(long x) {{ note(4); return 0; }}"
            found.append(
                random.choice([f"long {name} = 5;", function, SIGNATURES.get(name, function)])
            )
    found += [each for each in WORKING if random.random() < 0.15]
    for name in ("sqrt", "exp"):
        if random.random() < 0.4:
            effect = random.choice(["", "note(x > 0.5); "])
            function = f"double {name}(double x) {{ {effect}return x * 0.125 + 1; }}"
            # The builtin would be libm's function in one build and this one in another.
            found.append(f"{function}\n#define __builtin_{name} {name}")
    return tuple(f"__attribute__((used)) static {'NOINLINE ' * ('(' in d)}{d}" for d in found)


def inserted(random: Random, nodes: tuple[Node, ...], new: Node) -> tuple[Node, ...]:
    """Before, after or at any depth inside."""
    blocks = [at for at, node in enumerate(nodes) if node.body is not None]
    if blocks and random.random() < 0.5:
        at = random.choice(blocks)
        changed = replace(nodes[at], body=inserted(random, nodes[at].body or (), new))
        return (*nodes[:at], changed, *nodes[at + 1 :])
    at = random.randint(0, len(nodes))
    return (*nodes[:at], new, *nodes[at:])


def surround(kernel: Kernel, namesakes: tuple[str, ...], share: float) -> Kernel:
    # A stream of its own leaves a seed's nest the same, whatever stands around it.
    random = Random(f"surroundings {kernel.seed}")

    def chance(share: float) -> bool:
        return random.random() < share

    def constants() -> tuple[tuple[str, int], ...]:
        sizes = [1, 2, 4, 7, 8, 11, *[kernel.limit] * 3, min(33, kernel.limit)]
        chosen = [(size, random.choice(sizes)) for size in "nmp" if chance(0.6)]
        return (*chosen, *[("ld", kernel.row)] * chance(0.5))

    if not chance(share):
        return replace(kernel, surroundings=Surroundings(namesakes=namesakes))
    arrays = random.sample("abccdd", random.choice([0, 0, 1, 1, 2, 3]))
    routes = [route for route in ROUTES if route != "aliased" or not kernel.data]
    tables = [Table(a, random.choice(STORAGES), random.choice(routes)) for a in sorted(set(arrays))]
    around = Surroundings(
        linkage=(random.choice(list(LINKAGES)),),
        tables=tuple(tables),
        scalars=tuple((name, random.choice(STORAGES)) for name in "stu" if chance(0.15)),
        constants=constants() if chance(0.3) else (),
        calls=(constants(),) * chance(0.2),
        namesakes=namesakes,
    )
    body = kernel.body
    for _ in range(random.choice([0, 0, 1, 2])):
        body = inserted(random, body, Node(random.choice(HOOKS)))
    body = (*[Node(EARLY)] * chance(0.15), *body, *[Node(LATE)] * chance(0.15))
    if kernel.is_real and "#define" in str(namesakes) and chance(0.4):
        body = (*body, Node(LIBM.format(random.choice(["sqrt", "exp"]))))
    if chance(0.1):
        body = (block("for (int round = 0; round < 2; round++)", *body),)
    # Each thread has its copy of a thread-local table on its stack.
    small = any("__thread" in table.storage for table in tables) and kernel.limit > 72
    if small:
        around = replace(around, tables=tuple(t for t in tables if "__thread" not in t.storage))
    return replace(kernel, body=body, surroundings=around, restrict=kernel.restrict and not tables)
