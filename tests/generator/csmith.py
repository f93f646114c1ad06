#!/usr/bin/env python3
"""Builds small programs from csmith with the plugin, and compares their checksums with -O0's."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

BUILD_SECONDS = 600
# Of CPU. Some programs never end, and nearly all others end at once.
RUN_SECONDS = 0.1
# Cumulative percentages: far more loops over arrays than by default, and fewer ways out of them.
STATEMENTS = {"ifelse": 6, "for": 22, "return": 23, "continue": 25, "break": 27, "goto": 28}
STATEMENTS |= {"arrayop": 62, "assign": 100, "block": 0}


def shape(random: Random) -> list[str]:
    """Few functions and short expressions leave more loops that can be modelled."""
    words = ["--concise", "--no-argc", "--no-volatiles", "--no-packed-struct"]
    words += ["--no-hash-value-printf"]
    words += ["--max-funcs", random.choice("1235"), "--max-block-size", random.choice("223")]
    words += ["--max-expr-complexity", random.choice("235"), "--max-array-len-per-dim", "12"]
    optional = ["pointers", "structs", "unions", "bitfields", "divs", "consts"]
    return words + [f"--no-{feature}" for feature in optional if random.random() < 0.6]


class Program:
    def __init__(self, seed: int, folder: Path, arguments: argparse.Namespace) -> None:
        self.folder, self.arguments = folder, arguments
        random = Random(seed)
        generator = ["csmith", "--seed", str(seed), *shape(random), "--output", "program.c"]
        shares = [f"statement_{kind}_prob={share}" for kind, share in STATEMENTS.items()]
        (folder / "shares").write_text(f"[statement_prob,{','.join(shares)}]\n")
        generator += ["--probability-configuration", "shares"]
        subprocess.run(generator, cwd=folder, check=True)
        self.flags = [random.choice(["-O2", "-O3"]), *["-march=native"] * random.randint(0, 1)]
        self.flags += ["-g"] * (random.random() < 0.2)
        # The loops that compute the checksum are the same in every program.
        self.options = "only=^func_;trace" + ";force" * (random.random() < 0.9)

    def build(self, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [self.arguments.clang, "-w", "-I/usr/include/csmith", "program.c", *flags]
        return subprocess.run(
            ["timeout", str(BUILD_SECONDS), *command],
            cwd=self.folder,
            env=os.environ | {"SCOPTILE_OPTIONS": self.options, "SCOPTILE_LOG": "debug"},
            capture_output=True,
            text=True,
            check=False,
        )

    def run(self, seconds: float) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.folder / "a.out"],
            preexec_fn=lambda: signal.setitimer(signal.ITIMER_VIRTUAL, seconds),
            capture_output=True,
            text=True,
            check=False,
        )

    def fault(self, counts: Counter[str]) -> str | None:
        self.build("-O0").check_returncode()
        expected = self.run(RUN_SECONDS)
        if expected.returncode:
            counts["skipped, since they do not end"] += 1
            return None
        loading = f"-fpass-plugin={self.arguments.plugin.resolve()}"
        built = self.build(*self.flags, loading, "-fverify-intermediate-code")
        counts["programs"] += 1
        if built.returncode:
            return f"compiler failed: {built.stderr[-2000:]}"
        actual = self.run(100 * RUN_SECONDS)
        counts["transformed"] += "loop nest transformed" in built.stderr
        counts["ran fast"] += bool(re.search(": fast [1-9]", actual.stderr))
        if actual.returncode or actual.stdout != expected.stdout:
            self.build(*self.flags).check_returncode()
            if self.run(100 * RUN_SECONDS).stdout == expected.stdout:
                return f"wrong result: status {actual.returncode}"
            counts["differ without the plugin"] += 1
        internal = re.search(r"loop nest .*\[(Bug|Isl)\]", built.stderr)
        return f"internal error: {internal[0]}" if internal else None


def main() -> None:
    target = Path(__file__).resolve().parents[2] / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--programs", type=int, default=1000, help="how many to compare")
    parser.add_argument("--plugin", type=Path, default=target / "release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--failures", type=Path, default=target / "failures")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    seed = arguments.first
    while counts["programs"] < arguments.programs:
        with tempfile.TemporaryDirectory() as folder:
            program = Program(seed, Path(folder), arguments)
            if why := program.fault(counts):
                arguments.failures.mkdir(parents=True, exist_ok=True)
                path = arguments.failures / f"csmith{seed}.c"
                setting = f"SCOPTILE_OPTIONS='{program.options}' {shlex.join(program.flags)}"
                path.write_text(f"/* {setting}\n{why} */\n{Path(folder, 'program.c').read_text()}")
                print(f"{path}: {why.splitlines()[0]}", flush=True)
                counts["faults"] += 1
        seed += 1
    print(f"up to seed {seed - 1}:", ", ".join(f"{n} {what}" for what, n in counts.most_common()))
    if counts["faults"]:
        sys.exit(f"{counts['faults']} faults: see {arguments.failures}")
    if not counts["ran fast"]:
        sys.exit("no fast version ran, so nothing was tested")


if __name__ == "__main__":
    main()
