"""random_scripts.py FIRST COUNT: applies a random script to a random nest for each seed.

A script must either give the source's results, or be refused for a pair of iterations that brute force
confirms: they touch one element, one of them writes it, and the scripted loops swap them or use threads.
"""

import random
import re
import sys
from collections import Counter
from dataclasses import dataclass

from driving import ir, opt, output, visits

MARGIN = 14
OPENMP = "libomp.so.5"
MAIN = """
int printf(const char *, ...), memcmp(const void *, const void *, unsigned long);
unsigned data[2][3][64][64];
__attribute__((optnone, noinline)) int main(void) {
  int sizes[][2] = {{9, 11}, {12, 7}, {8, 8}, {3, 1}, {1, 4}, {5, 0}, {0, 2}};
  for (int run = 0; run < 7; run++) {
    for (unsigned at = 0; at < 2 * 3 * 64 * 64; at++) ((unsigned *)data)[at] = at % (3 * 64 * 64) * 2654435761u;
    kernel(sizes[run][0], sizes[run][1], data[0][0], data[0][1], data[0][2]);
    reference(sizes[run][0], sizes[run][1], data[1][0], data[1][1], data[1][2]);
    if (memcmp(data[0], data[1], sizeof data[0])) printf("differs in run %d\\n", run);
  }
}
"""
# What a script that is made up blindly may well get wrong.
SLIPS = "there is no|no statement|no constant trip|different loops|not its own|no lower bound|more than|is outside|singular"
SLIPS += "|no reference|undo a store|outer copy|inside another"


@dataclass
class Statement:
    indices: str
    write: tuple[str, str, str]
    reads: list[tuple[str, str, str]]

    def elements(self, values: tuple[int, ...], array: str) -> tuple[set[object], set[object]]:
        """What an instance writes, and all that it touches."""
        scope = dict(zip(self.indices, values, strict=True))

        def touched(accesses: list[tuple[str, str, str]]) -> set[object]:
            return {
                eval(f"{row}, {column}", scope) for name, row, column in accesses if name == array
            }

        return touched([self.write]), touched([self.write, *self.reads])


class Nest:
    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        self.lines: list[str] = []
        # By source line.
        self.statements: dict[int, Statement] = {}
        self.taken: set[tuple[str, str, str]] = set()
        for _ in range(count := dice.choice([1, 1, 1, 2])):
            self.loop("")
        self.selection = f"loop(0, {count - 1})"

    def access(self, indices: str, array: str) -> tuple[str, str, str]:
        """No two are alike, so that the compiler passes no value from one statement to another."""
        while True:
            twice = list(indices * 2)
            row, column = self.dice.sample(twice, 2) if self.dice.random() < 0.4 else twice[-2:]
            shifts = [MARGIN + self.dice.choice([0, 0, 0, 0, 1, -1, 2, -2]) for _ in range(2)]
            if (
                found := (array, f"{row} + {shifts[0]}", f"{column} + {shifts[1]}")
            ) not in self.taken:
                self.taken.add(found)
                return found

    def statement(self, indices: str, more: str = "") -> None:
        write = self.access(indices, self.dice.choice("AAB"))
        reads = [write] + [
            self.access(indices, self.dice.choice("ABCC")) for _ in range(self.dice.randint(0, 1))
        ]
        text = ["{}[{}][{}]".format(*access) for access in reads]
        self.lines.append(f"{text[0]} = {' * 3 + '.join(text)} * 5 + {indices[-1]}{more};")
        self.statements[len(self.lines) + 1] = Statement(indices, write, reads)

    def loop(self, outer: str) -> None:
        dice, index = self.dice, "ijk"[len(outer)]
        low, high = dice.choice([*"0001", *outer]), dice.choice([*"nnmm5", *outer[-1:]])
        if low == high:
            low = "0"
        upwards = f"{index} = {low}; {index} < {high}; {index} += {dice.choice('111112')}"
        self.lines.append(
            f"for (int {upwards}) {{"
            if dice.random() < 0.85
            else f"for (int {index} = {high}; {index} > {low}; {index}--) {{"
        )
        indices = outer + index
        for kind in dice.choice(
            [
                ["L", "L", "L", "SL", "LS", "LL", "SS"],
                ["S", "S", "SS", "L", "SL", "T"],
                ["S", "S", "SS"],
            ][len(outer)]
        ):
            if kind == "L" and len(self.statements) < 3:
                self.loop(indices)
            elif kind == "T":
                self.lines.append(
                    f"unsigned sum = 1; for (int k = 0; k < m; k++) sum = sum * 7 + C[{index}][k];"
                )
                self.statement(indices, " + sum")
            else:
                self.statement(indices)
        self.lines.append("}")

    def source(self) -> str:
        head = "(int n, int m, unsigned A[64][64], unsigned B[64][64], unsigned C[64][64]) {\n"
        body = head + "\n".join(self.lines) + "\n}\n"
        plain = "__attribute__((optnone, noinline)) void reference"
        return f"__attribute__((noinline)) void kernel{body}{plain}{body}{MAIN}"


def call(dice: random.Random, statements: int, depth: int) -> str:
    one, level = dice.randrange(statements), dice.randint(1, depth)
    some = sorted(dice.sample(range(statements), dice.randint(1, statements)))
    order = dice.sample(range(1, max(level, 2) + 1), max(level, 2))
    tiling = f"{dice.choice([0, 1, 2, 3, 4, 4])}, {dice.randint(1, level)}, {dice.randint(0, 1)}"
    return dice.choice(
        [
            f"tile({one}, {level}, {tiling})",
            f"tile({one}, {level}, {tiling})",
            f"tile({one}, {level}, {tiling}, {dice.randint(0, 2)}, {dice.randint(1, 4)})",
            dice.choice(
                [f"permute({order})", f"permute({some}, {order})", f"permute({one}, 1, {order})"]
            ),
            f"skew({some}, {level}, {[dice.randint(-1, 2) for _ in range(level - 1)] + [1]})",
            f"shift({some}, {level}, {dice.randint(-2, 2)})",
            f"reverse({some}, {level})",
            f"fuse({some}, {level})",
            f"distribute({some}, {level})",
            f"unroll({one}, {level}, {dice.choice([0, 2, 2, 3])})",
            f"peel({one}, {level}, {dice.choice([1, 2, -1, -2])})",
            f"split({one}, {level}, 'L{level} {dice.choice('<>')} {dice.choice(['3', 'n - 2', 'L1 + 1'])}')",
            f"datacopy({one}, {level}, '{dice.choice('ABC')}', 0, {dice.randint(-1, 1)})",
            f"datacopy([({one}, {dice.choice([[0], [1], [2], [0, 1]])})], {level})",
            f"datacopy_privatized({one}, {level}, '{dice.choice('ABC')}', [{dice.randint(level, depth)}])",
            f"scale({some}, {level}, {dice.choice([-2, 2, 3])})",
            f"shift_to({one}, {level}, {dice.randint(-2, 2)})",
            f"nonsingular({[[dice.randint(-1, 1) for _ in order] for _ in order]})",
            f"unroll_extra({one}, {level}, {dice.randint(2, 3)}, {dice.randint(0, level)})",
            f"omp_for({one}, {level})",
        ]
    )


def confirm(nest: Nest, log: str) -> None:
    """`log` has the loops before and after the script, and the refusal."""
    before, after = re.split(
        r"script.py:\d+: print_code.*\n", re.split("warning: |error: ", log)[0]
    )[1:]
    array = re.findall(r"dependence on `(\w+)`", log)[0]
    sizes = {"n": 0, "m": 0} | {
        name: int(value)
        for name, value in re.findall(r"\b([nm]) = (-?\d+)", log.split("error: ")[1])
    }
    pair = [
        (line, tuple(map(int, re.findall(r"= (-?\d+)", indices))))
        for line, indices in re.findall(r"nest.c:(\d+)\) at ((?:[ijk] = -?\d+(?:, )?)+)", log)
    ]
    source, scripted = visits([(before, sizes), (after, sizes)])
    assert sorted(source) == sorted(scripted), "the script changes which instances run"
    assert source.index(pair[0]) < source.index(pair[1]), "the source has the other order"
    if "at the same time as" in log:
        assert "#pragma omp" in after, "no loop runs on threads"
    else:
        assert scripted.index(pair[0]) > scripted.index(pair[1]), "the script keeps the order"
    first, second = (nest.statements[int(line)].elements(values, array) for line, values in pair)
    assert first[0] & second[1] or first[1] & second[0], "the instances do not conflict"


def trial(seed: int) -> str:
    dice = random.Random(seed)
    nest = Nest(dice)
    module, calls = ir(nest.source()), list[str]()
    for _ in range(dice.randint(2, 5)):
        grown = sum(each.startswith(("unroll", "peel", "split", "datacopy")) for each in calls)
        depth = max(len(each.indices) for each in nest.statements.values())
        calls.append(
            call(dice, len(nest.statements) + grown, depth + sum("tile" in each for each in calls))
        )
    while True:
        script = "\n".join(
            ["procedure('kernel')", nest.selection, "print_code()", *calls, "print_code()\n"]
        )
        result = opt(module, "default<O2>", script, "only=kernel;trace")
        slip = re.search(rf"script.py:(\d+): .*({SLIPS}|has no array|no parameter)", result.stderr)
        if not slip or int(slip[1]) < 4:
            break
        del calls[int(slip[1]) - 4]
    try:
        if result.returncode == 0:
            # A guard that never passes would make the comparison empty.
            log = output(
                "bash",
                "-c",
                f"OMP_NUM_THREADS=3 lli -O0 --dlopen={OPENMP} 2>&1",
                text=result.stdout,
            )
            assert re.search(r"fast [1-9]", log) and "differs" not in log, log
            return "same"
        assert result.returncode == 1 and "violates a dependence" in result.stderr, "another error"
        confirm(nest, result.stderr)
        return "refused"
    except (AssertionError, ValueError, IndexError) as error:
        print(
            f"seed {seed}: {error!r}",
            *nest.lines,
            script,
            result.stderr[-1500:],
            sep="\n",
            flush=True,
        )
        return "wrong"


first, count = map(int, sys.argv[1:])
tally = Counter(trial(seed) for seed in range(first, first + count))
print(f"{tally['same']} same, {tally['refused']} refused, {tally['wrong']} wrong")
sys.exit(tally["wrong"] != 0 or tally["same"] == 0 or tally["refused"] == 0)
