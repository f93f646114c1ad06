#!/usr/bin/env python3
"""Checks what the plugin adds to the compiler's time and memory, on the programs of stress.py."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KINDS = ["depth", "statements", "arrays", "parameters", "conditions", "modulo", "nests"]
# Dense where the limits lie, since a program just below one costs most.
SIZES = [*range(2, 11), 12, 14, 16, 18, 20, 24, 28, 32, 40, 48, 64, 100]
MOST_ADDED_SECONDS = 2.0
MOST_MEBIBYTES = 2048
MOST_FOR_TEN_TIMES = 12.0


@dataclass(frozen=True)
class Usage:
    seconds: float
    mebibytes: float


def usage(command: list[str]) -> Usage:
    _, status, used = os.wait4(os.spawnvp(os.P_NOWAIT, command[0], command), 0)
    if status:
        sys.exit(f"failed: {shlex.join(command)}")
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def measure(kind: str, size: int, arguments: argparse.Namespace) -> tuple[Usage, Usage]:
    """Without the plugin, and with it."""
    with tempfile.NamedTemporaryFile(suffix=".c") as source:
        generator = [sys.executable, str(ROOT / "kernels/stress.py"), kind, str(size)]
        subprocess.run(generator, stdout=source, check=True)
        command = [arguments.clang, *shlex.split(arguments.flags), f"-I{ROOT / 'kernels'}"]
        command += ["-c", source.name, "-o", os.devnull]
        return usage(command), usage([*command, f"-fpass-plugin={arguments.plugin.resolve()}"])


def one_function(kind: str, arguments: argparse.Namespace) -> bool:
    added, peak = {}, 0.0
    for size in arguments.sizes:
        plain, plugin = measure(kind, size, arguments)
        added[size], peak = plugin.seconds - plain.seconds, max(peak, plugin.mebibytes)
    worst = max(added, key=lambda size: added[size])
    print(f"{kind}: at most {added[worst]:.2f} s added, at size {worst}; {peak:.0f} MiB")
    print("   ", *(f"{size}:{seconds:.1f}" for size, seconds in added.items()), flush=True)
    return added[worst] <= MOST_ADDED_SECONDS and peak <= MOST_MEBIBYTES


def many_functions(arguments: argparse.Namespace) -> bool:
    (_, few), (plain, many) = (measure("functions", size, arguments) for size in (10, 100))
    ratio, added = many.seconds / few.seconds, (many.seconds - plain.seconds) / 100
    print(
        f"functions: {few.seconds:.2f} s for 10, {many.seconds:.2f} s for 100 ({ratio:.1f} times);"
        f" {added:.2f} s added to each; {many.mebibytes:.0f} MiB"
    )
    in_step = ratio <= MOST_FOR_TEN_TIMES
    return in_step and added <= MOST_ADDED_SECONDS and many.mebibytes <= MOST_MEBIBYTES


def main() -> None:
    every_kind = [*KINDS, "functions"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=every_kind, default=every_kind)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--plugin", type=Path, default=ROOT / "target/release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--flags", default="-O3 -march=native")
    arguments = parser.parse_args()
    over = [
        kind
        for kind in arguments.kinds
        if not (one_function(kind, arguments) if kind in KINDS else many_functions(arguments))
    ]
    if over:
        sys.exit(f"over a limit: {', '.join(over)}")


if __name__ == "__main__":
    main()
