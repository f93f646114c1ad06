#!/usr/bin/env python3
"""Builds real code bases with the plugin, normally and under `force`, and runs their own tests."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from bases import BASES, Base
from fetch import fetch_crate, fetch_debian

HERE = Path(__file__).resolve().parent
MODES = {"normal": "", "force": "force;trace"}
# The most that a codec's build time may grow: natively, and with clones for wider vectors.
MOST_GROWTH, MOST_PORTABLE_GROWTH = 0.15, 0.25
# The most that its code may grow with those clones.
MOST_PORTABLE_SIZE = 0.2
# On a shared machine, the growth from a single round varies by ten points.
ROUNDS_OF_A_CODEC = 4


class Checkout:
    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self.base: Base = BASES[name]
        self.folder: Path = arguments.work.resolve() / name
        launcher = HERE / "launcher.py"
        self.variables = os.environ | {
            "CC": f"{launcher} clang-22",
            "CXX": "clang++-22",
            "FC": f"{launcher} flang-22",
            "RUSTC_WORKSPACE_WRAPPER": str(launcher),
            "RUSTC_BOOTSTRAP": "1",
            "RUSTFLAGS": "-Ctarget-cpu=native -Ccodegen-units=1 --cap-lints=allow",
            "REAL_PLUGIN": str(arguments.plugin.resolve()),
        }
        self.most_growth = MOST_GROWTH
        if arguments.portable:
            self.variables["REAL_PORTABLE"], self.most_growth = "1", MOST_PORTABLE_GROWTH
        ready = self.folder / "configured"
        if not ready.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            if self.base.version:
                fetch_crate(name, self.base.version, self.folder)
            else:
                fetch_debian(name, self.folder, self.folder.parent / "apt")
        self.source = next(each for each in self.folder.iterdir() if each.is_dir())
        if not ready.exists():
            self.shell("configure", self.base.configure)
            ready.touch()

    def shell(self, step: str, script: str, **variables: str) -> str:
        log = self.folder / f"{step}.log"
        with log.open("wb") as output:
            status = subprocess.call(
                ["bash", "-c", script],
                cwd=self.source,
                env=self.variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        if status:
            sys.exit(f"{self.source.name}: {step} failed; see {log}")
        return log.read_text(errors="replace")

    def build(self, mode: str) -> list[dict[str, Any]]:
        """What launcher.py has logged for each file."""
        log = self.folder / f"{mode}.jsonl"
        log.write_text("")
        variables = {"REAL_LOG": str(log), "SCOPTILE_OPTIONS": MODES[mode]}
        if mode == "normal":
            variables["REAL_ROUNDS"] = str(ROUNDS_OF_A_CODEC if self.base.is_codec else 1)
        self.shell(f"build-{mode}", self.base.build, **variables)
        return [json.loads(line) for line in log.read_text().splitlines()]


def try_mode(checkout: Checkout, mode: str, with_tests: bool) -> list[str]:
    """Prints the figures, and returns the faults."""
    files = checkout.build(mode)
    verdicts = [verdict for each in files for verdict in each["verdicts"]]
    faults = [verdict for verdict in verdicts if verdict.endswith(("[Bug]", "[Isl]"))]
    transformed = sum("nest transformed" in verdict for verdict in verdicts)
    figures = [f"{transformed} transformed"]

    def total(key: str) -> float:
        return float(sum(each[key] for each in files))

    if mode == "normal":
        growth = total("seconds") / total("plain seconds") - 1
        figures.append(f"build time {growth:+.1%} on {total('plain seconds'):.1f} s")
        size = total("bytes") / total("plain bytes") - 1
        figures.append(f"code size {size:+.1%}")
        if checkout.base.is_codec and growth > checkout.most_growth:
            faults.append(f"build time grows by {growth:.0%}")
        is_limited = checkout.base.is_codec and "REAL_PORTABLE" in checkout.variables
        if is_limited and size > MOST_PORTABLE_SIZE:
            faults.append(f"code grows by {size:.0%}")
    else:
        # Only `force` looks at single loops.
        modelled = transformed + sum("nest left as it is" in verdict for verdict in verdicts)
        figures[:0] = [f"{len(verdicts)} nests seen", f"{modelled} modelled"]
        figures.append(f"built in {total('seconds'):.1f} s")
        if not transformed:
            faults.append("nothing was transformed, so the tests show nothing")
    if with_tests:
        log = checkout.shell(f"test-{mode}", checkout.base.test)
        fast = set(re.findall(r"scoptile: (.*): fast [1-9]", log))
        figures.append("tests pass" + f" and ran {len(fast)} fast versions" * (mode == "force"))
    print(f"{checkout.source.name}, {mode}: {', '.join(figures)}", flush=True)
    return [f"{checkout.source.name}, {mode}: {fault}" for fault in faults]


def main() -> None:
    target = HERE.parent.parent / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bases", nargs="+", choices=BASES, default=list(BASES))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--tests", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--portable", action="store_true", help="build without -march=native")
    parser.add_argument("--plugin", type=Path, default=target / "release/libscoptile.so")
    parser.add_argument("--work", type=Path, default=target / "real", help="where sources go")
    arguments = parser.parse_args()
    faults = []
    for name in arguments.bases:
        checkout = Checkout(name, arguments)
        for mode in arguments.modes:
            faults += try_mode(checkout, mode, arguments.tests)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
