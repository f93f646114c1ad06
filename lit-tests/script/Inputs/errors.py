"""Each faulty script must stop opt and clang with status 1, at its line, and with its own message."""

import os
import subprocess
import sys
from pathlib import Path

from driving import ir, opt

SOURCE = """void call(void);
void f(int n, int p, int q, double A[n][n], double B[n][n], int *where) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      A[i][j] = A[i - 1][j + 1];
  for (int i = 0; i < n; i++) {
    for (int j = p; j < n; j++) A[i][j] = 1;
    for (int j = q; j < n; j++) B[i][j] = 2;
  }
  for (int i = 0; i < n; i++)
    call();
  for (int i = 0; i < n; i++)
    if (where[i]) A[0][i] = 1;
  for (int i = 1; i < n; i++) {
    for (int j = 0; j < n; j++) where[j] += A[i][j];
    for (int j = 0; j < n; j++) B[i][j] = where[j] + B[0][j];
  }
}
void flat(void) {}
"""
HEAD = "procedure('f')\nloop(0)\n"
SWAP = (
    "this violates a dependence on `A` (read after write): statement 0 (nest.c:5) at i = 1, j = 1 "
    "would run after statement 0 (nest.c:5) at i = 2, j = 0, when n = 3"
)
# What follows the two lines of HEAD, the line at fault, and the message.
SPECIFIED = [
    ("tile(0, 1, -4)", 3, "the tile size -4 is negative"),
    ("tile(0, 1, 4, 1, strided, -1)", 3, "the alignment offset -1 is negative"),
    ("tile(0, 1, 4, multiple=0)", 3, "the alignment multiple 0 is below 1"),
    ("tile(1, 1, 4)", 3, "there is no statement 1"),
    ("tile(-1, 1, 4)", 3, "there is no statement -1"),
    ("tile(0, 3, 4)", 3, "there is no level 3 around statement 0"),
    ("tile(0, 0, 4)", 3, "there is no level 0 around statement 0"),
    ("tile(0, 2, 4, 0)", 3, "outer_level 0 is below 1"),
    ("tile(0, 1, 4, 2)", 3, "outer_level 2 is above the tiled level 1"),
    ("loop(1)\ntile(0, 2, 4)", 4, "the loops at level 2 have no lower bound in common"),
    ("tile(0, 2, 1)", 3, SWAP),
    (
        "datacopy(0, 1, 'Z')",
        3,
        "the nest has no array `Z` (it has `A`); names come from debug information, so compile with -g",
    ),
    ("known('size > 0')", 3, "the nest has no parameter `size`"),
    ("loop(2)", 3, "the nest cannot be modelled: it calls `call`"),
    ("for size in [4, 8]:\n  tile(0, 1, size)", 3, "Python's `for` is not supported"),
]
OTHERS = [
    ("shift([0], 1, 1)\npermute([2, 1])\ntile(0, 2, 4, 2)", 4, SWAP),
    (
        "permute([2, 1])\npermute([2, 1])\nunroll(0, 1, 2)\nshift(0, 1, 1)",
        5,
        "violates a dependence on `A`",
    ),
    ("loop(5)", 3, "there is no nest 5: `f` has 5"),
    ("loop(0, 1)", 3, "this nest is already directed at script.py:2"),
    ("loop(1, 0)", 3, "the last must not come before the first"),
    ("procedure('flat')", 3, "there is no nest 0: `flat` has 0"),
    ("known('n > 4')\nknown('n < 2')", 4, "this condition can never hold"),
    ("known('n * n > 4')", 3, "it multiplies two variables"),
    ("known('i > 0')", 3, "`i` is the index of a loop, and a condition takes only parameters"),
    ("known('A > 0')", 3, "`A` is an array"),
    ("split(0, 1, 'i < 4')", 3, "a condition takes only parameters and L1, L2"),
    ("known('n >')", 3, "the condition ends too early"),
    ("known('n')", 3, "a condition must compare two values"),
    ("known('" + "(" * 99 + "')", 3, "at most 256 characters and 16 pairs"),
    ("split(0, 1, 'L2 < 3')", 3, "`L2` is not among the levels L1 to L1"),
    ("split(0, 1, 'L1 < p')", 3, "`p` is no parameter of the nest"),
    ("permute([1, 1])", 3, "the order must list consecutive levels"),
    ("permute([3, 1, 2])", 3, "no statement is inside 3 loops"),
    ("skew([0], 2, [1, 0])", 3, "no longer tells iterations apart"),
    ("unroll(0, 2, 0)", 3, "no constant trip count"),
    ("unroll(0, 2, -2)", 3, "the unroll factor -2 is negative"),
    ("unroll(0, 2, 1000)", 3, "more than 256 unrolled copies"),
    ("tile(0, 1, 0)\n" * 30, 25, "more than 24 levels"),
    ("print_dep()\n" * 300, 203, "at most 200 calls"),
    ("datacopy(0, 2, 'A')\nreverse([1], 1)", 4, "statement 1 copies an array"),
    ("loop(3)\ndatacopy(0, 1, 'A')\nshift(0, 1, 1)", 4, "only under a condition"),
    ("tile(0, 1)", 3, "needs the argument `size`"),
    ("tile(0, 1, 4, colour=2)", 3, "has no argument `colour`"),
    ("tile(0, 1, 4, level=2)", 3, "`level` is given twice"),
    ("tile(0, 1, '4')", 3, "`size` must be an integer, not a string"),
    ("tile(0, 1, TI)", 3, "`TI` has not been assigned"),
    ("tile(0, 1, 4, 1, 2)", 3, "the method must be strided (0) or counted (1)"),
    ("tile(0, 1, 99999999999999999999999)", 3, "does not fit in 32 bits"),
    ("tiel(0, 1, 4)", 3, "did you mean `tile`?"),
    ("remove_dep(0, 0)", 3, "CHiLL's `remove_dep` is not supported"),
    ("tile(0, 1,\n  2 & 16)", 4, "a bitwise operator is not supported"),
    ("T = 4\nT *= 2", 4, "an augmented assignment is not supported"),
    ("tile(0, 1, 2 * )", 3, "expected a value"),
    ("tile(0, 1, 8 // (2 - 2))", 3, "this divides by zero"),
    ("tile(0, 1, 2 ** -1)", 3, "the exponent is negative"),
    ("tile(0, 1, 1 << 31)", 3, "does not fit in 32 bits"),
    ("tile(0, 1, 9 ** 9 ** 9)", 3, "does not fit in 32 bits"),
    ("tile(0, 1, 2 * '4')", 3, "`size` must be an integer, not a string"),
    ("tile(0, 1, " + "-1" * 100_000 + ")", 3, "the tile size -100000 is negative"),
    ("tile(0, 1, " + "2**" * 100_000, 3, "nested more than 8 deep"),
    ("tile(0, 1, " + "(" * 100_000, 3, "nested more than 8 deep"),
    ("print size", 3, "`size` has not been assigned"),
    ("print\n" * 300, 203, "at most 200 calls"),
    ("scale([0], 2, 0)", 3, "no longer tells iterations apart"),
    ("scale([0], 2000000000, 2)", 3, "there is no level 2000000000"),
    ("loop(1)\nfuse([0, 1], 2)\nshift_to(0, 2, 0)", 5, "no lower bound in common"),
    ("nonsingular([[0, 1], [1, 0]])", 3, SWAP),
    ("nonsingular([[1, 2], [2, 4]])", 3, "the matrix is singular"),
    ("nonsingular([[1, 0], [1]])", 3, "the matrix has 2 rows, so each must have 2 entries"),
    ("unroll_extra(0, 1, 2, 2)", 3, "cleanup_split_level 2 is not among the levels 1 to 1"),
    ("datacopy([(0, [1])], 1)", 3, "would miss or undo a store"),
    ("datacopy([(0, [0])], 1)", 3, "would miss or undo a store"),
    ("datacopy([(0, [2])], 2)", 3, "statement 0 has no reference 2 (it has 0 to `A`, 1 to `A`)"),
    ("datacopy([0, 1], 2)", 3, "expected a statement with a list of its references"),
    ("datacopy([(0, [])], 2)", 3, "the list has no reference"),
    (
        "datacopy([(0, [1])], 2)\ndatacopy(0, 2, 'A')",
        4,
        "some references that an outer copy serves",
    ),
    ("loop(1)\ndatacopy([(0, [0]), (1, [0])], 1)", 4, "the references are to `A` and `B`"),
    ("loop(4)\ndatacopy([(0, [0, 1]), (1, [1])], 2)", 4, "not all in the same loop at level 2"),
    ("datacopy_privatized(0, 2, 'A', [1])", 3, "the privatized levels must ascend"),
    ("datacopy_privatized(0, 1, 'A', [3])", 3, "there is no level 3"),
    ("omp_for(0, 1)\nshift(0, 2, 1)", 3, "would run at the same time as statement 0"),
    ("loop(1)\nomp_for(0, 1)\nomp_for(1, 2)", 5, "a loop on threads is inside another"),
    ("loop(1)\nomp_for(0, 1)\ndatacopy(0, 2, 'A')\nomp_for(2, 3)", 6, "inside another"),
    ("omp_for(0, 2, [1])", 3, "`private` must be a string"),
    # The array looks like scratch, but each iteration adds to what the last one left.
    ("loop(4)\ndistribute([0, 1], 1)", 4, "violates a dependence on `where`"),
    ("tile(0, 1, 4.0)", 3, "a floating-point number is not supported"),
    ("tile(0, 1, int(4))", 3, "a call as a value is not supported"),
    ("permute((2, 1))", 3, SWAP),
    ("import os", 3, "Python's `import` is not supported"),
    ("chill.tile(0, 1, 4)", 3, "an attribute is not supported"),
    ("tile(0, 1, 4\nprint_code()", 3, "this bracket is not closed"),
    ("tile(0, 1, 4\n", 3, "this bracket is never closed"),
    ("known('n > 0)", 3, "this string has no closing quote"),
    ("known(\u2018n > 0\u2019)", 3, "typographic quote"),
    ("tile(0, 1, 4) tile(0, 2, 4)", 3, "expected the end of the line"),
    ("permute(" + "[" * 100_000, 3, "nested more than 8 deep"),
    ("#" * 2_000_000, 1, "the script is larger than 1 MiB"),
]


def clang() -> subprocess.CompletedProcess[str]:
    plugin = "-fpass-plugin=" + os.environ["PLUGIN_UNDER_TEST"]
    command = ["clang", "-O2", "-g", plugin, "-c", "nest.c", "-o", "nest.o"]
    environment = os.environ | {"SCOPTILE_OPTIONS": "script=script.py"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


module, wrong = ir(SOURCE), 0
for calls, line, message in SPECIFIED + OTHERS:
    results = [opt(module, "scoptile", HEAD + calls)]
    if (calls, line, message) in SPECIFIED:
        results.append(clang())
    for result in results:
        own = [
            each
            for each in result.stderr.splitlines()
            if f"error: scoptile: script.py:{line}: " in each
        ]
        is_clean = "PLEASE submit" not in result.stderr and not Path("nest.o").exists()
        if result.returncode != 1 or len(own) != 1 or message not in own[0] or not is_clean:
            wrong += 1
            print(
                f"{result.args[0]}, status {result.returncode}: {calls[:80]}\n{result.stderr[:600]}"
            )
print(f"{len(SPECIFIED + OTHERS)} scripts, {wrong} wrong answers")
sys.exit(wrong != 0)
