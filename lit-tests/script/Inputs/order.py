"""Runs the loops that each script generates, and compares their visits with loops written by hand."""

import re
import sys
from collections.abc import Callable, Iterator

from driving import ir, opt, visits

# The sizes of the run that is being compared.
n = m = 0
# Each nest, and from a statement's indices to its iterations counted from 0.
NESTS: dict[str, tuple[str, Callable[..., tuple[int, ...]]]] = {
    "square": (
        "for (int i = 3; i < n; i++) for (int j = 2; j < m; j++) A[i][j] = i;",
        lambda i, j: (i - 3, j - 2),
    ),
    "triangle": (
        "for (int i = 0; i < n; i++) for (int j = i + 1; j < m; j++) A[i][j] = i;",
        lambda i, j: (i, j - i - 1),
    ),
    "band": (
        "for (int i = 0; i < n; i++) for (int j = i > 2 ? i - 2 : 0; j < i + 5 && j < m; j++) A[i][j] = i;",
        lambda i, j: (i, j - max(i - 2, 0)),
    ),
    "halves": (
        "for (int i = n / 2; i < n; i++) for (int j = i / 3; j < m; j++) A[i][j] = i;",
        lambda i, j: (i - n // 2, j - i // 3),
    ),
    "downwards": (
        "for (int i = n - 1; i >= 0; i--) for (int j = 1; j < m; j += 3) A[i][j] = i;",
        lambda i, j: (n - 1 - i, j // 3),
    ),
    "imperfect": (
        "for (int i = 0; i < n; i++) { B[i] = 1; for (int j = 0; j < m; j++) A[i][j] = B[i]; C[i] = 2; }",
        lambda *indices: indices,
    ),
    "siblings": (
        """for (int i = 0; i < n; i++) {
             for (int j = 2; j < n; j++) A[i][j] = 1;
             for (int j = 1; j < m; j++) D[i][j] = 2; }""",
        lambda i, j: (i, j),
    ),
    "pair": (
        "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) { A[i][j] = 1; D[i][j] = 2; }",
        lambda i, j: (i, j),
    ),
}
SIZES = [(11, 14), (13, 9), (8, 8), (4, 0), (1, 3)]

Visits = Iterator[tuple[int, ...]]
Bound = Callable[[int], int]


def tile(start: int, size: int, low: int, high: int, step: int = 1) -> list[int]:
    """The indices of `range(low, high, step)` in the tile from `start`."""
    return [index for index in range(low, high, step) if start <= index < start + size]


def square_columns(origin: int, size: int) -> Visits:
    for jj in range(origin, m, size):
        yield from ((0, i, j) for i in range(3, n) for j in tile(jj, size, 2, m))


def square_source() -> Visits:
    return ((0, i, j) for i in range(3, n) for j in range(2, m))


def square_transposed() -> Visits:
    return ((0, i, j) for j in range(2, m) for i in range(3, n))


def square_blocks() -> Visits:
    for ii in range(3, n, 4):
        for jj in range(2, m, 5):
            yield from ((0, i, j) for i in tile(ii, 4, 3, n) for j in tile(jj, 5, 2, m))


def square_two_levels() -> Visits:
    """The inner tiles start at the outer tile's origin, so 3 need not divide 7."""
    for outer in range(2, m, 7):
        for ii in range(3, n, 4):
            for inner in range(outer, outer + 7, 3):
                for i in tile(ii, 4, 3, n):
                    yield from ((0, i, j) for j in tile(inner, 3, 2, min(m, outer + 7)))


def square_tiled_tiles() -> Visits:
    """The controlling loop, whose index takes 2, 5, 8, …, is itself tiled by 6."""
    for outer in range(2, m, 6):
        for i in range(3, n):
            for jj in tile(outer, 6, 2, m, 3):
                yield from ((0, i, j) for j in tile(jj, 3, 2, m))


def square_wavefront() -> Visits:
    return ((0, i, wave - i) for wave in range(n + m) for i in range(3, n) if 2 <= wave - i < m)


def square_jammed() -> Visits:
    full = 3 + max(n - 3, 0) // 3 * 3
    for ii in range(3, full, 3):
        yield from ((0, i, j) for j in range(2, m) for i in range(ii, ii + 3))
    yield from ((0, i, j) for i in range(full, n) for j in range(2, m))


def square_cut(cut: int) -> Visits:
    """Rows from `cut` on run transposed."""
    yield from ((0, i, j) for i in range(3, min(cut, n)) for j in range(2, m))
    yield from ((0, i, j) for j in range(2, m) for i in range(max(cut, 3), n))


def triangle_columns() -> Visits:
    for jj in range(1, m, 4):
        yield from ((0, i, j) for i in range(n) for j in tile(jj, 4, i + 1, m))


def rows_with_tiles_reversed(low: Bound, high: Bound, origin: Bound, first_row: int = 0) -> Visits:
    """Running the tiles backwards shows where they start."""
    for i in range(first_row, n):
        for jj in reversed(range(origin(i), high(i), 4)):
            yield from ((0, i, j) for j in tile(jj, 4, low(i), high(i)))


def triangle_rows(origin: Bound) -> Visits:
    return rows_with_tiles_reversed(lambda i: i + 1, lambda _: m, origin)


def band_rows(origin: Bound) -> Visits:
    return rows_with_tiles_reversed(lambda i: max(i - 2, 0), lambda i: min(i + 5, m), origin)


def halves_rows() -> Visits:
    for ii in range(n // 2, n, 4):
        yield from ((0, i, j) for j in range(m) for i in tile(ii, 4, n // 2, n) if j >= i // 3)


def downwards_blocks() -> Visits:
    for ii in range(1 - n, 1, 4):
        for jj in range(1, m, 5):
            yield from ((0, -i, j) for i in tile(ii, 4, 1 - n, 1) for j in tile(jj, 5, 1, m, 3))


def imperfect_columns() -> Visits:
    starts = range(0, max(m, 1), 4)
    for jj in starts:
        for i in range(n):
            yield from [(0, i)] * (jj == starts[0])
            yield from ((1, i, j) for j in tile(jj, 4, 0, m))
            yield from [(2, i)] * (jj == starts[-1])


def siblings_columns() -> Visits:
    for jj in range(1, max(n, m), 4):
        for i in range(n):
            yield from ((0, i, j - 2) for j in tile(jj, 4, 2, n))
            yield from ((1, i, j - 1) for j in tile(jj, 4, 1, m))


def siblings_fused() -> Visits:
    for i in range(n):
        for j in range(n + m + 3):
            yield from [(0, i, j - 2)] * (2 <= j < n)
            yield from [(1, i, j - 4)] * (1 <= j - 3 < m)


def pair_distributed() -> Visits:
    for i in range(n):
        yield from ((0, i, j) for j in range(m))
        yield from ((1, i, j) for j in reversed(range(m)))


def pair_unrolled() -> Visits:
    return ((statement, i, j) for i in range(n) for j in range(m) for statement in (0, 1))


BACKWARDS = "; reverse([0], 2)"
CASES: list[tuple[str, str, Callable[[], Visits]]] = [
    ("square", "tile(0, 2, 4)", lambda: square_columns(2, 4)),
    ("square", "tile(0, 2, 4, 1, counted)", lambda: square_columns(2, 4)),
    ("square", "tile(0, 2, 4, 1, strided, 0, 4)", lambda: square_columns(0, 4)),
    ("square", "tile(0, 2, 5, 1, strided, 1, 1)", lambda: square_columns(1, 5)),
    ("square", "tile(0, 2, 5, 1, counted, 3, 4)", lambda: square_columns(-4, 5)),
    ("square", "tile(0, 2, 0)", square_source),
    ("square", "tile(0, 2, 0); permute([1, 3, 2])", square_transposed),
    ("square", "tile(0, 2, 1)", square_transposed),
    ("square", "tile(0, 2, 1, 1, counted); reverse([0], 3)", square_transposed),
    ("square", "tile(0, 1, 4); tile(0, 3, 5, 2)", square_blocks),
    ("square", "tile(0, 2, 5, 1, counted); tile(0, 2, 4, 1, counted)", square_blocks),
    ("square", "tile(0, 2, 7); tile(0, 2, 4, 2); tile(0, 4, 3, 3)", square_two_levels),
    ("square", "tile(0, 2, 7, 1, counted); tile(0, 2, 4, 2); tile(0, 4, 3, 3)", square_two_levels),
    ("square", "tile(0, 2, 3, 2); tile(0, 2, 6)", square_tiled_tiles),
    ("square", "tile(0, 2, 3, 2, counted); tile(0, 2, 2)", square_tiled_tiles),
    ("square", "permute([2, 1]); original()", square_source),
    ("square", "permute([0], [2, 1])", square_transposed),
    ("square", "skew([0], 2, [1, 1]); permute(0, 1, [2, 1])", square_wavefront),
    ("square", "unroll(0, 1, 3)", square_jammed),
    ("square", "tile(0, 2, 4); unroll(0, 3, 0)", lambda: square_columns(2, 4)),
    ("square", "split(0, 1, 'L1 < 6'); permute([1], [2, 1])", lambda: square_cut(6)),
    ("square", "split(0, 1, 'L1 >= 6'); permute([0], [2, 1])", lambda: square_cut(6)),
    ("square", "peel(0, 1, 2); permute([0], [2, 1])", lambda: square_cut(5)),
    ("square", "peel(0, 1, -3); permute([1], [2, 1])", lambda: square_cut(n - 3)),
    ("square", "tile(0, 2, 4); datacopy(0, 2, 'A')", lambda: square_columns(2, 4)),
    ("triangle", "tile(0, 2, 4)", triangle_columns),
    ("triangle", "tile(0, 2, 4, 2)" + BACKWARDS, lambda: triangle_rows(lambda i: i + 1)),
    ("triangle", "tile(0, 2, 4, 2, counted)" + BACKWARDS, lambda: triangle_rows(lambda i: i + 1)),
    (
        "triangle",
        "tile(0, 2, 4, 2, 0, 2, 3)" + BACKWARDS,
        lambda: triangle_rows(lambda i: (i - 1) // 3 * 3),
    ),
    # The simplest lower bound is 0, but the simplest trip count is (i + 4) - (i - 2).
    ("band", "tile(0, 2, 4, 2)" + BACKWARDS, lambda: band_rows(lambda _: 0)),
    ("band", "tile(0, 2, 4, 2, counted)" + BACKWARDS, lambda: band_rows(lambda i: i - 2)),
    ("halves", "tile(0, 1, 4); permute([1, 3, 2])", halves_rows),
    (
        "halves",
        "tile(0, 2, 4, 2)" + BACKWARDS,
        lambda: rows_with_tiles_reversed(lambda i: i // 3, lambda _: m, lambda i: i // 3, n // 2),
    ),
    ("downwards", "tile(0, 1, 4); tile(0, 3, 5, 2)", downwards_blocks),
    ("imperfect", "tile(1, 2, 4)", imperfect_columns),
    ("imperfect", "tile(1, 2, 4, 1, counted)", imperfect_columns),
    ("siblings", "tile(0, 2, 4)", siblings_columns),
    ("siblings", "shift([1], 2, 3); fuse([0, 1], 2)", siblings_fused),
    ("pair", "distribute([0, 1], 2); reverse([1], 2)", pair_distributed),
    ("pair", "unroll(0, 2, 4)", pair_unrolled),
]

ARRAYS = "int A[20][20], D[20][20], B[20], C[20];\n"
source = ARRAYS + "".join(
    f"void f{at}(int n, int m) {{ {NESTS[case[0]][0]} }}\n" for at, case in enumerate(CASES)
)
script = "".join(f"procedure('f{at}'); loop(0); {case[1]}\n" for at, case in enumerate(CASES))
module = ir(source)
printed, models = opt(module, "print<scop-ast>", script), opt(module, "print<scops>", script)
if printed.returncode != 0:
    sys.exit(printed.stderr)
trees = re.split(r"Function: \w+\nGuard: .*\n", printed.stderr)[1:]
names = [re.findall(r"\t(Stmt_\w+)", model) for model in models.stderr.split("Function: ")[1:]]
runs = iter(visits([(tree, {"n": n, "m": m}) for tree in trees for n, m in SIZES]))

wrong = 0
for (nest, calls, by_hand), tree, statements in zip(CASES, trees, names, strict=True):
    for n, m in SIZES:
        expected = [
            (statements[number], NESTS[nest][1](*indices)) for number, *indices in by_hand()
        ]
        actual = next(runs)
        if actual != expected:
            wrong += 1
            print(
                f"{nest}: {calls}, n = {n}, m = {m}\n{tree}expected {expected}\n  actual {actual}"
            )
print(f"{len(CASES)} scripts, {wrong} wrong orders")
sys.exit(wrong != 0)
