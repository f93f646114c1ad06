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
ONE_NEST = ["depth", "statements", "arrays", "parameters", "conditions", "modulo"]
ONE_NEST += ["taps", "arms", "quotients", "remainders", "choices", "invariants"]
# For these the size is the number of nests.
MANY_NESTS = ["nests", "sweeps", "cases", "products"]
KINDS = [*ONE_NEST, *MANY_NESTS]
# Dense where the limits lie, since a program just below one costs most.
SIZES = [*range(2, 11), 12, 14, 16, 18, 20, 24, 28, 32, 40, 48, 64, 100]
MOST_ADDED_SECONDS = 2.0
FEW_NESTS = 16
MOST_SECONDS_PER_LATER_NEST = 0.25
LEAST_SHARE_TRANSFORMED = 0.5
MOST_MEBIBYTES = 2048
MOST_FOR_TEN_TIMES = 12.0


@dataclass(frozen=True)
class Usage:
    seconds: float
    mebibytes: float
    remarks: str


def usage(command: list[str]) -> Usage:
    with tempfile.TemporaryFile("w+") as errors:
        redirect = [(os.POSIX_SPAWN_DUP2, errors.fileno(), sys.stderr.fileno())]
        compiler = os.posix_spawnp(command[0], command, os.environ, file_actions=redirect)
        _, status, used = os.wait4(compiler, 0)
        errors.seek(0)
        remarks = errors.read()
    if status:
        sys.exit(f"{remarks}failed: {shlex.join(command)}")
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, remarks)


def fastest(command: list[str], runs: int) -> Usage:
    return min((usage(command) for _ in range(runs)), key=lambda run: run.seconds)


def measure(kind: str, size: int, arguments: argparse.Namespace) -> tuple[Usage, Usage]:
    """Without the plugin, and with it."""
    with tempfile.NamedTemporaryFile(suffix=".c") as source:
        generator = [sys.executable, str(ROOT / "kernels/stress.py"), kind, str(size)]
        subprocess.run(generator, stdout=source, check=True)
        command = [arguments.clang, *shlex.split(arguments.flags), f"-I{ROOT / 'kernels'}"]
        command += [
            "-c",
            source.name,
            "-o",
            os.devnull,
            "-Rpass=scoptile",
            "-Rpass-missed=scoptile",
        ]
        plugin = f"-fpass-plugin={arguments.plugin.resolve()}"
        return fastest(command, arguments.runs), fastest([*command, plugin], arguments.runs)


def allowed_seconds(kind: str, size: int) -> float:
    later_nests = max(size - FEW_NESTS, 0) if kind in MANY_NESTS else 0
    return MOST_ADDED_SECONDS + MOST_SECONDS_PER_LATER_NEST * later_nests


def count_transformed(remarks: str, nests: int) -> int:
    count = remarks.count("remark: loop nest transformed")
    # A time loop that is taken as a whole has one remark for all the nests inside it.
    return nests if count == 1 and "not optimised" not in remarks else count


def keeps_up(transformed: dict[int, int]) -> bool:
    """Whether the nests that are transformed grow with the function, and never become fewer."""
    counts = [transformed[size] for size in sorted(transformed)]
    large = [size for size in transformed if size > FEW_NESTS]
    return counts == sorted(counts) and all(
        transformed[size] >= LEAST_SHARE_TRANSFORMED * (size - FEW_NESTS) for size in large
    )


def one_function(kind: str, arguments: argparse.Namespace) -> bool:
    added, transformed, peak = {}, {}, 0.0
    for size in arguments.sizes:
        plain, plugin = measure(kind, size, arguments)
        added[size], peak = plugin.seconds - plain.seconds, max(peak, plugin.mebibytes)
        transformed[size] = count_transformed(plugin.remarks, size)
    worst = max(added, key=lambda size: added[size])
    print(f"{kind}: at most {added[worst]:.2f} s added, at size {worst}; {peak:.0f} MiB")
    print("   ", *(f"{size}:{seconds:.1f}" for size, seconds in added.items()), flush=True)
    if kind in MANY_NESTS:
        print("    transformed", *(f"{size}:{count}" for size, count in transformed.items()))
        if not keeps_up(transformed):
            return False
    in_time = all(seconds <= allowed_seconds(kind, size) for size, seconds in added.items())
    return in_time and peak <= MOST_MEBIBYTES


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
    parser.add_argument("--runs", type=int, default=1, help="the fastest counts")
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
