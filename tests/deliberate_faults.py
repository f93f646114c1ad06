#!/usr/bin/env python3
"""Puts one fault at a time into a copy of the plugin, and checks that the tests notice it.

A test suite that passes with one of these in place has a hole. Each fault costs a build.
"""

import argparse
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/deliberate-faults"
PLUGIN = WORK / "target/release/libscoptile.so"
TRAPS = [str(WORK / "target/release/scoptile"), "bench", "--check", "--only", "c"]
TRAPS += ["--options", "", "--options", "force"]
GENERATOR = [str(ROOT / "tests/generator/fuzz.py"), "--plugin", str(PLUGIN), "--no-reduce"]
GENERATOR += ["--no-trace", "--seeds", "4", "--kernels", "20", "--failures", str(WORK / "failures")]


def trap(name: str) -> list[str]:
    return [*TRAPS, str(ROOT / "kernels/traps" / name)]


@dataclass(frozen=True)
class Fault:
    name: str
    # Text that stands once in the source, wherever that is, and what takes its place.
    right: str
    wrong: str
    # A command that has to fail with the fault, and to pass without.
    test: list[str]


def dropped_dependence(name: str, kind: str, test: list[str]) -> Fault:
    right = "if sharing.plain_is_empty()? {"
    return Fault(name, right, f"if kind == DependenceKind::{kind} || {right[3:]}", test)


def dropped_assumption(name: str, kinds: list[str], test: list[str]) -> Fault:
    right = "let holds = match &assumption.claim {"
    pattern = " | ".join(f"crate::scop::AssumptionKind::{kind}" for kind in kinds)
    wrong = f"{right} _ if matches!(assumption.kind, {pattern}) => AstExpr::TRUE,"
    return Fault(name, right, wrong, test)


FAULTS = [
    dropped_dependence("no-flow-dependence", "ReadAfterWrite", trap("opposed_directions.c")),
    dropped_dependence("no-anti-dependence", "WriteAfterRead", trap("opposed_directions.c")),
    dropped_dependence("no-output-dependence", "WriteAfterWrite", GENERATOR),
    Fault("no-overlap-check", "guard.overlaps()?;", "", trap("overlap_matmul.c")),
    dropped_assumption("no-row-check", ["WithinRow"], trap("flat_past_row.c")),
    dropped_assumption("no-wrap-check", ["NoWrap", "NotNegative"], trap("zext_negative.c")),
    Fault(
        "no-copy-back",
        "let last = last_writes(&before, id, write, within);",
        "let last = last_writes(&before, id, write, within).space().empty();",
        trap("scratch_nearly_private.c"),
    ),
    Fault(
        "unmasked-loads",
        "let load = match mask.filter(|_| pattern != AccessPattern::Padded) {",
        "let load = match mask.filter(|_| false) {",
        GENERATOR,
    ),
    Fault(
        "unmasked-stores",
        "let store = match mask.filter(|_| pattern != AccessPattern::Padded) {",
        "let store = match mask.filter(|_| false) {",
        trap("few_trips.c"),
    ),
    Fault(
        "reordered-sums",
        "LLVMFCmp if !instruction.allows_reassociation() => None,",
        "LLVMFCmp if false => None,",
        trap("sum_order.c"),
    ),
]


def site(fault: Fault) -> Path:
    """The file that the fault goes into, relative to the checkout."""
    sources = sorted((ROOT / "src").rglob("*.rs"))
    found = [path for path in sources for _ in range(path.read_text().count(fault.right))]
    if len(found) != 1:
        sys.exit(f"{fault.name}: its text stands {len(found)} times in the source: {fault.right}")
    return found[0].relative_to(ROOT)


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=WORK, check=True)


def passes(test: list[str]) -> bool:
    return subprocess.run(test, capture_output=True, check=False).returncode == 0


def is_caught(fault: Fault) -> bool:
    path = site(fault)
    source = (ROOT / path).read_text()
    (WORK / path).write_text(source.replace(fault.right, fault.wrong))
    build()
    caught = not passes(fault.test)
    (WORK / path).write_text(source)
    print(f"{fault.name}: {'caught' if caught else 'MISSED'}", flush=True)
    return caught


def main() -> None:
    names = [fault.name for fault in FAULTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--list", action="store_true", help="only find each fault's place")
    arguments = parser.parse_args()
    faults = [fault for fault in FAULTS if fault.name in arguments.only]
    for fault in faults:
        print(f"{fault.name}: in {site(fault)}")
    if arguments.list:
        return
    shutil.copytree(ROOT, WORK, ignore=shutil.ignore_patterns("target", ".*"), dirs_exist_ok=True)
    build()
    for test in dict.fromkeys(tuple(fault.test) for fault in faults):
        if not passes(list(test)):
            sys.exit(f"fails without any fault: {' '.join(test)}")
    missed = [fault.name for fault in faults if not is_caught(fault)]
    if missed:
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
