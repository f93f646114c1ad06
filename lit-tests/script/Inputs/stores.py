"""Runs the code that each script generates, and compares its accesses with loops written by hand.

A call in front of every load and store of the generated IR prints the element that it touches. The
arrays must also end up as they do without the script.
"""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from driving import ir, opt, output

# The sizes of the run that is being compared.
n = m = 0
SIZES = [(7, 11), (8, 6), (3, 1), (1, 4)]
# An array and two subscripts. A small letter stands for a load.
Access = tuple[str, int, int]

MAIN = r"""
int omp_in_parallel(void), omp_get_thread_num(void);
#include <stdio.h>
#include <unistd.h>
unsigned A[16][16], B[16][16], C[16][16], T[16];
static _Atomic int threads_seen;
void touched(unsigned *element, int is_store) {
  unsigned *starts[] = {A[0], B[0], C[0], T}, sizes[] = {256, 256, 256, 16};
  for (int array = 0; array < 4; array++) {
    unsigned long at = ((unsigned long)element - (unsigned long)starts[array]) / 4;
    if (at >= sizes[array]) continue;
    int thread = omp_in_parallel() ? omp_get_thread_num() : -1;
    if (thread >= 0) {
      // Each thread waits for the other, so that one cannot take all iterations.
      threads_seen |= 1 << thread;
      for (int waited = 0; threads_seen != 3 && waited < 10000; waited++) usleep(1000);
      threads_seen = 3;
    }
    printf("%c %lu %lu %d\n", (is_store ? "ABCT" : "abct")[array], at / 16, at % 16, thread);
  }
}
static void run(void kernel(int, int), int n, int m) {
  unsigned sum = threads_seen = 0;
  for (unsigned at = 0; at < 256; at++)
    T[at % 16] = A[at / 16][at % 16] = 3 * (B[at / 16][at % 16] = 5 * (C[at / 16][at % 16] = at));
  kernel(n, m);
  for (int at = 0; at < 256; at++)
    sum = sum * 31 + A[at / 16][at % 16] + 7 * B[at / 16][at % 16] + 11 * C[at / 16][at % 16] + T[at % 16];
  printf("sum %u\n", sum);
}
"""
# With LLVM 19 a global array has one more dimension, of length 1, and so has the loop nest that copies it.
ROW_LEVEL = 2 if "version 19." in output("clang", "--version") else 1
LOOPS = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"
SQUARE = f"{LOOPS} A[i][j] += B[j][i];"
PAIR = f"{LOOPS} {{ A[i][j] += 1; B[i][j] += 2; }}"
SIBLINGS = """for (int i = 0; i < n; i++) {
  for (int j = i; j < m; j++) A[i][j] += 1;
  for (int j = 0; j < m; j++) B[i][j] += 2; }"""
PRODUCT = f"{LOOPS} {{ B[i][j] = i; for (int k = 0; k < 3; k++) C[i][j] += A[i][k] * A[k][j] + B[i][j]; }}"
SCALED = f"{LOOPS} {{ for (int k = 0; k < 3; k++) C[i][j] += A[k][j]; B[i][j] = C[i][j] * 3; }}"
ROWS = f"{LOOPS} A[i + 1][j] = A[i][j] * 3 + A[0][j];"
SCRATCH = """for (int i = 0; i < n; i++) {
  for (int j = 0; j < m; j++) T[j] = A[i][j] * 3;
  for (int j = 0; j < m; j++) B[i][j] = T[m - 1 - j] + T[m]; }"""
SUMS = """for (int i = 0; i < n; i++) {
  unsigned sum = 1;
  for (int j = 0; j < m; j++) sum = sum * 3 + A[i][j];
  B[i][0] = sum; }"""


def grid(array: str, rows: Iterable[int], columns: Iterable[int]) -> list[Access]:
    listed = list(columns)
    return [(array, i, j) for i in rows for j in listed]


def by_key(
    accesses: Iterable[Access], key: Callable[[str, int, int], tuple[int, ...]]
) -> list[Access]:
    """The accesses in the order of new indices. Those with equal indices keep their order."""
    return sorted(accesses, key=lambda access: key(*access))


def square(array: str = "A") -> list[Access]:
    return grid(array, range(n), range(m))


def jammed(factor: int) -> list[Access]:
    return by_key(square(), lambda _, i, j: (i // factor, j, i))


def remainders_last() -> list[Access]:
    return by_key(square(), lambda _, i, j: (j >= m // 4 * 4, i, j))


def product_by_k() -> list[Access]:
    return [(array, i, j) for _, i, j in square() for array in "BC"] + square("C") * 2


def product_apart() -> list[Access]:
    first = [access for i in range(n) for array in "BC" for access in grid(array, [i], range(m))]
    return first + square("C") * 2


def scaled_in_last() -> list[Access]:
    last = [(array, i, j) for _, i, j in square() for array in "CB"]
    return square("C") * 2 + last


def scaled_apart() -> list[Access]:
    last = [access for i in range(n) for array in "CB" for access in grid(array, [i], range(m))]
    return square("C") * 2 + last


def column_packed() -> list[Access]:
    """`A[k][j]` is read once for all rows, and `A[i][k]` every time."""
    left = [("a", i, k) for i in range(n) for _ in range(m) for k in range(3)]
    return grid("a", range(3), range(m)) + left


def first_row_packed() -> list[Access]:
    rest = [access for _, i, j in square() for access in [("a", i, j), ("A", i + 1, j)]]
    return grid("a", [0], range(m)) + rest


def rows_copied() -> list[Access]:
    return [access for i in range(n) for array in "aA" for access in grid(array, [i], range(m))]


def scratch_reversed() -> list[Access]:
    """Only the last iteration's copy goes back to memory."""
    return grid("T", [0], range(m)) + grid("B", reversed(range(n)), range(m))


@dataclass
class Case:
    nest: str
    calls: str
    expected: Callable[[], list[Access]]
    # The kinds of access that are compared.
    watched: str = "ABCT"
    # If set, the subscript that picks an iteration of the loop on threads.
    threads: int | None = None


CASES = [
    Case(
        SQUARE,
        "U = 2; tile(0, 3 - 1, (U + 1) * 2 ** U // 3, -(-1))",
        lambda: by_key(square(), lambda _, i, j: (j // 4, i, j)),
    ),
    Case(
        PAIR,
        "scale([1], 2, 3)",
        lambda: by_key(
            square() + square("B"), lambda array, i, j: (i, j * (3 if array == "B" else 1))
        ),
    ),
    Case(
        SQUARE,
        "scale([0], 2, -2); tile(0, 2, 4)",
        lambda: by_key(square(), lambda _, i, j: ((m - 1 - j) // 2, i, -j)),
    ),
    Case(
        SIBLINGS,
        "shift_to(0, 2, 2); fuse([0, 1], 2)",
        lambda: by_key(
            [access for access in square() if access[2] >= access[1]] + square("B"),
            lambda array, i, j: (i, j - i + 2 if array == "A" else j),
        ),
    ),
    Case(
        SQUARE,
        "tile(0, 2, 4); shift_to(0, 3, 0); permute([3, 2, 1])",
        lambda: by_key(square(), lambda _, i, j: (j % 4, i, j)),
    ),
    Case(
        SQUARE,
        "nonsingular([[1, 1], [0, -1]])",
        lambda: by_key(square(), lambda _, i, j: (i + j, -j)),
    ),
    Case(
        SQUARE,
        "nonsingular([[2, 1, 5], [1, 3, -1]])",
        lambda: by_key(square(), lambda _, i, j: (2 * i + j, i + 3 * j)),
    ),
    Case(PRODUCT, "nonsingular([[0, 0, 1], [1, 0, 0], [0, 1, 0]])", product_by_k),
    Case(SQUARE, "unroll_extra(0, 1, 3)", lambda: jammed(3)),
    Case(SQUARE, "unroll_extra(0, 2, 4, 1)", remainders_last),
    Case(SQUARE, "unroll(0, 2, 4, cleanup_split_level=1)", remainders_last),
    Case(PRODUCT, "permute([3, 1, 2])", product_by_k),
    Case(SCALED, "permute([3, 1, 2])", scaled_in_last),
    Case(PRODUCT, "permute([3, 1, 2]); distribute([0, 1], 3)", product_apart),
    # In one loop, each sum would be used before it is complete.
    Case(SCALED, "permute([3, 1, 2]); shift([1], 3, -1)", scaled_apart),
    Case(PRODUCT, "distribute([0, 1], 1); datacopy([(1, [3])], 1)", column_packed, "a"),
    Case(ROWS, "datacopy([(0, [2])], 1)", first_row_packed, "aA"),
    Case(SQUARE, "datacopy([(0, [0, 1])], 2)", rows_copied, "aA"),
    Case(
        SQUARE,
        "datacopy([(0, [0])], 1); datacopy([(0, [1])], 1)",
        lambda: square("a") + square(),
        "aA",
    ),
    Case(SQUARE, "datacopy_privatized(0, 1, 'A', [1])", rows_copied, "aA"),
    Case(
        SQUARE,
        "datacopy_privatized(0, 1, 'A', [1, 2])",
        lambda: [(array, i, j) for _, i, j in square() for array in "aA"],
        "aA",
    ),
    Case(SQUARE, "datacopy_privitized(0, 1, 'A', [2])", lambda: square("a") + square(), "aA"),
    Case(SCRATCH, "reverse([0, 1], 1)", scratch_reversed),
    Case(
        SCRATCH,
        "distribute([0, 1], 1); permute([1], [2, 1])",
        lambda: grid("T", [0], range(m)) + by_key(square("B"), lambda _, i, j: (j, i)),
    ),
    Case(
        SQUARE,
        "permute([2, 1]); pragma(0, 2, 'omp simd'); pragma(0, 1, 'unroll(2)')",
        lambda: by_key(square(), lambda _, i, j: (j, i)),
    ),
    Case(SQUARE, "omp_for(0, 1)", square, threads=1),
    Case(SQUARE, "pragma(0, 1, 'omp parallel for'); permute([2, 1])", square, threads=2),
    Case(
        SQUARE,
        "datacopy(0, 1, 'B'); datacopy_privatized(0, 1, 'A', [1]); omp_for(0, 1)",
        rows_copied,
        "aA",
        threads=1,
    ),
    Case(SCRATCH, "omp_for(0, 1, ['T'])", lambda: square("B"), "B", threads=1),
    Case(SQUARE, f"datacopy(0, 1, 'A'); omp_for(2, {ROW_LEVEL})", square, threads=1),
    Case(SUMS, "omp_for(0, 1)", lambda: grid("B", range(n), [0]), threads=1),
]


def traced(module: str) -> str:
    def announce(access: re.Match[str]) -> str:
        is_store = int(access[0].lstrip().startswith("store"))
        return f"  call void @touched(ptr {access[1]}, i32 {is_store})\n{access[0]}"

    access = r"^  (?:store i32 \S+|%\S+ = load i32), ptr (.*?), align"
    return (
        re.sub(access, announce, module, flags=re.MULTILINE) + "declare void @touched(ptr, i32)\n"
    )


def execute(module: str) -> list[tuple[str, str]]:
    """For each case and size: the accesses, and the checksum of the arrays."""
    Path("kernels.ll").write_text(module)
    output("clang", "-w", "kernels.ll", "main.o", "-l:libomp.so.5", "-o", "program")
    return re.findall(
        r"(.*?)sum (\d+)\n", output("env", "OMP_NUM_THREADS=2", "./program"), re.DOTALL
    )


def fault(case: Case, log: str) -> str | None:
    rows = [line.split() for line in log.splitlines() if line[0] in case.watched]
    actual, expected = [(array, int(i), int(j)) for array, i, j, _ in rows], case.expected()
    if (subscript := case.threads) is not None:
        # Iterations may interleave, but each keeps its order.
        actual, expected = (
            by_key(order, lambda _, i, j: ((i, j)[subscript - 1],)) for order in (actual, expected)
        )
        if (threads := {row[3] for row in rows}) != {"0", "1"}:
            return f"ran on the threads {threads}"
    return None if actual == expected else f"expected {expected}\n  actual {actual}"


def sizes(case: Case) -> list[tuple[int, int]]:
    """Two threads need two iterations."""
    return SIZES if case.threads is None else SIZES[:2]


runs = [(at, case, size) for at, case in enumerate(CASES) for size in sizes(case)]
main_calls = "".join(
    f"void f{at}(int, int); run(f{at}, {rows}, {columns});" for at, _, (rows, columns) in runs
)
Path("main.c").write_text(f"{MAIN}int main(void) {{ {main_calls} }}")
output("clang", "-c", "main.c")
module = ir(
    "extern unsigned A[16][16], B[16][16], C[16][16], T[16];\n"
    + "".join(f"void f{at}(int n, int m) {{ {case.nest} }}\n" for at, case in enumerate(CASES))
)
script = "".join(f"procedure('f{at}'); {case.calls}\n" for at, case in enumerate(CASES))
scripted = opt(module, "scoptile", script)
if scripted.returncode != 0:
    sys.exit(scripted.stderr)

wrong = 0
plain_sums = [checksum for _, checksum in execute(module)]
results = zip(runs, plain_sums, execute(traced(scripted.stdout)), strict=True)
for (_, case, (n, m)), plain_sum, (log, scripted_sum) in results:
    if why := fault(case, log) if plain_sum == scripted_sum else "the results differ":
        wrong += 1
        print(f"{case.calls}, n = {n}, m = {m}: {why}")
print(f"{len(CASES)} scripts, {wrong} wrong runs")
sys.exit(wrong != 0)
