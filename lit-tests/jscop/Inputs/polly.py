"""Exchanges JSCoP files with Polly, and checks every result by running the program.

For each kernel it prints what became of three files:

unedited   Polly's own, imported by scoptile
exchanged  the same with two loops exchanged: the first pair that Polly finds legal, or failing
           that the first that scoptile does, which gives scalars private copies
exported   scoptile's, imported by Polly

It fails if scoptile refuses a file that Polly takes, or if a program gives another result.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).resolve().parents[3] / "kernels"
# With errno, a square root ends Polly's SCoP.
FRONT_END = ["-O1", "-fno-math-errno", "-Xclang", "-disable-llvm-passes"]
SIMPLIFY = "instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify"

Jscop = dict[str, Any]


def run(*command: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if check and done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done


def time_of(statement: Jscop) -> list[str]:
    """The piece of a schedule that has all counters. Any other is for a loop that never runs."""
    times: list[str] = re.findall(r"\] -> \[([^\]]*)\]", statement["schedule"])
    return max(times, key=lambda time: time.count("i")).split(", ")


def with_time(statement: Jscop, time: list[str]) -> Jscop:
    parameters = statement["schedule"].split("{")[0]
    counters = ", ".join(value for value in time_of(statement) if value.startswith("i"))
    instance = f"{statement['name']}[{counters}]"
    return {**statement, "schedule": f"{parameters}{{ {instance} -> [{', '.join(time)}] }}"}


def exchanged(statements: list[Jscop], loop: list[str], outer: int) -> Iterator[Jscop]:
    """Exchanges the loop whose times start with `loop` and the one at the dimension `outer`.

    Other statements in the outer loop get a copy of it, ahead of the pair or behind it.
    """
    inner, side = len(loop) - 1, "-1"
    for statement in statements:
        time = time_of(statement)
        is_inside = time[: len(loop)] == loop
        if is_inside:
            time[outer], time[inner], side = time[inner], time[outer], "1"
        time.insert(outer, "0" if is_inside else side)
        yield with_time(statement, time)


def exchanges(jscop: Jscop) -> Iterator[Jscop]:
    """The file with each pair of loops exchanged in turn."""
    pairs = {
        (tuple(time[: inner + 1]), outer): None
        for time in map(time_of, jscop["statements"])
        for outer, inner in combinations(range(len(time)), 2)
        if time[outer].startswith("i") and time[inner].startswith("i")
    }
    for loop, outer in pairs:
        yield {**jscop, "statements": list(exchanged(jscop["statements"], list(loop), outer))}


class Kernel:
    def __init__(self, source: Path, work: Path, options: argparse.Namespace) -> None:
        self.name, self.plugin, self.work = source.stem, options.plugin, work
        self.folder, self.ir, self.output = work / self.name, work / "in.ll", work / "out.ll"
        self.polly_flags = [
            "-polly-process-unprofitable",
            f"-polly-only-func=^{self.name}$",
            f"-polly-import-jscop-dir={self.folder}",
            f"-polly-use-llvm-names={not options.numbered}",
        ]
        self.folder.mkdir()
        emit = ["-fno-discard-value-names", "-S", "-emit-llvm", "-o", str(self.output)]
        run("clang", *FRONT_END, f"-I{KERNELS}", source, *emit)
        cse = "" if options.no_cse else "early-cse<memssa>,"
        passes = f"-passes=cgscc(inline),function(mem2reg,{cse}{SIMPLIFY})"
        run("opt", passes, "-S", self.output, "-o", self.ir)
        self.expected = self.result(self.ir).stdout

    def result(self, ir: Path) -> subprocess.CompletedProcess[str]:
        run("clang", ir, self.work / "harness.o", "-lm", "-o", self.work / "program")
        return run(self.work / "program")

    def polly(self, phases: str) -> bool:
        passes = f"-passes=polly-custom<{phases}>"
        command = ["opt", "--disable-symbolication", *self.polly_flags, passes, str(self.ir)]
        return run(*command, "-S", "-o", self.output, check=False).returncode == 0

    def scoptile(self, option: str, check: bool = True) -> str:
        passes = f"-passes=scoptile<only={self.name};{option}={self.folder};trace>"
        command = ["opt", "-load-pass-plugin", self.plugin, passes, str(self.ir)]
        return run(*command, "-S", "-o", self.output, check=check).stderr

    def require_same_result(self) -> str:
        """Runs the last output, and returns its trace."""
        done = self.result(self.output)
        if done.stdout != self.expected:
            sys.exit(f"{self.name}: the result differs")
        return done.stderr

    def to_scoptile(self, file: Path, jscop: Jscop) -> str:
        file.write_text(json.dumps(jscop))
        self.scoptile("import")
        if not re.search("fast [1-9].*, original 0", self.require_same_result()):
            sys.exit(f"{self.name}: the imported schedule did not run")
        return "same"

    def polly_takes(self, file: Path, jscop: Jscop, phases: str = "import-jscop") -> bool:
        # Polly 22 aborts on a size that is no number, but does without the list.
        file.write_text(json.dumps({**jscop, "arrays": []}))
        return self.polly(phases)

    def exchange(self, file: Path, jscop: Jscop) -> str:
        for edited in exchanges(jscop):
            if self.polly_takes(file, edited):
                return self.to_scoptile(file, edited)
        for edited in exchanges(jscop):
            file.write_text(json.dumps(edited))
            if "it violates a dependence" not in self.scoptile("import", check=False):
                return f"{self.to_scoptile(file, edited)} (Polly refuses)"
        return "none legal"

    def report(self) -> str:
        self.polly("export-jscop")
        files = list(self.folder.iterdir())
        if len(files) != 1:
            return f"Polly has {len(files)} SCoPs"
        [file] = files
        theirs = json.loads(file.read_text())
        unedited = self.to_scoptile(file, theirs)
        exchange = self.exchange(file, theirs)
        self.scoptile("export")
        ours, exported = json.loads(file.read_text()), "refused"
        if self.polly_takes(file, ours, "import-jscop;codegen"):
            self.require_same_result()
            exported = "same" if "polly.start" in self.output.read_text() else "not generated"
        return f"unedited {unedited}, exchanged {exchange}, exported {exported}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("plugin")
    parser.add_argument("kernels", nargs="+", type=Path)
    parser.add_argument("--numbered", action="store_true", help="Polly uses none of LLVM's names")
    parser.add_argument("--no-cse", action="store_true", help="redundant loads stay in the IR")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        run("clang", "-O1", "-c", KERNELS / "harness.c", "-o", work / "harness.o")
        for source in options.kernels:
            print(f"{source.stem}: {Kernel(source, work, options).report()}", flush=True)


if __name__ == "__main__":
    main()
