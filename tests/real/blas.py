#!/usr/bin/env python3
"""Times the level-3 routines of two unmodified BLAS libraries, with and without the plugin."""

import argparse
import itertools
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from fetch import fetch_debian

HERE = Path(__file__).resolve().parent
# The letters that each flag of a routine can have.
FORMS = {
    "dgemm": ["NT", "NT"],
    "zgemm": ["NT", "NT"],
    "dsyrk": ["UL", "NT"],
    "dtrmm": ["LR", "UL", "NT"],
    "dtrsm": ["LR", "UL", "NT"],
}
EACH = "{" + ",".join(FORMS) + "}"
# For each Debian source package, its matrices' layout, and the commands that leave its objects.
LIBRARIES = {
    "lapack": (
        "C",
        f"""cp $SOURCE/CBLAS/include/cblas_mangling_with_flags.h.in cblas_mangling.h
        clang-22 -O2 -w -DADD_ -I. -I$SOURCE/CBLAS/include -c $SOURCE/CBLAS/src/cblas_{EACH}.c \
            $SOURCE/CBLAS/src/cblas_{{globals,xerbla}}.c $SOURCE/CBLAS/src/xerbla.c
        flang-22 $FLAGS -ffp-contract=off -c $SOURCE/BLAS/SRC/{EACH}.f $SOURCE/BLAS/SRC/lsame.f""",
    ),
    "gsl": (
        "R",
        f"""mkdir -p gsl && cp $SOURCE/gsl_*.h $SOURCE/{{sys,cblas}}/gsl_*.h gsl && touch config.h
        clang-22 $FLAGS -w -I. -c $SOURCE/cblas/{EACH}.c $SOURCE/cblas/xerbla.c""",
    ),
}


def build(library: str, work: Path, variant: str, flags: str) -> Path:
    folder = work / library
    if not folder.exists():
        (folder / "source").mkdir(parents=True)
        fetch_debian(library, folder / "source", work / "apt")
    source = next(each for each in (folder / "source").iterdir() if each.is_dir())
    (folder / variant).mkdir(exist_ok=True)
    script = f"""SOURCE=$1 FLAGS=$3; {LIBRARIES[library][1]}
        clang-22 -O2 -c "$2" && flang-22 *.o -o blas"""
    command = ["bash", "-ec", script, "build", str(source), str(HERE / "blas.c"), flags]
    subprocess.run(command, cwd=folder / variant, check=True)
    return folder / variant / "blas"


def speedup(plain: Path, fast: Path, words: list[str], runs: int) -> float:
    best, hashes = {plain: float("inf"), fast: float("inf")}, set()
    for program in [plain, fast] * runs:
        seconds, result = subprocess.check_output([program, *words], text=True).split()
        best[program] = min(best[program], float(seconds))
        hashes.add(result)
    if len(hashes) > 1:
        sys.exit(f"{' '.join(words)} gives another result")
    return best[plain] / best[fast]


def main() -> None:
    target = HERE.parent.parent / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--routines", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--size", default="800")
    parser.add_argument("--zeros", default="0", help="the share of the elements that are zero")
    parser.add_argument("--flags", default="-O3 -march=native")
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    parser.add_argument("--plugin", type=Path, default=target / "release/libscoptile.so")
    parser.add_argument("--work", type=Path, default=target / "blas", help="where sources go")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    for library in arguments.libraries:
        plain = build(library, work, "plain", arguments.flags)
        plugin = f"-fpass-plugin={arguments.plugin.resolve()}"
        fast = build(library, work, "plugin", f"{arguments.flags} {plugin}")
        figures: list[float] = []
        for routine in arguments.routines:
            gains = {}
            for form in map("".join, itertools.product(*FORMS[routine])):
                words = [routine, LIBRARIES[library][0] + form, arguments.size, arguments.zeros]
                gains[form] = speedup(plain, fast, words, arguments.runs)
            mean = geometric_mean(gains.values())
            # The four forms of dgemm count singly, and each other routine once.
            figures += gains.values() if routine == "dgemm" else [mean]
            each = ", ".join(f"{form} {gain:.2f}" for form, gain in gains.items())
            print(f"{library} {routine}: {mean:.2f} ({each})", flush=True)
        print(f"{library}: geometric mean {geometric_mean(figures):.2f}")


if __name__ == "__main__":
    main()
