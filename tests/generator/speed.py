#!/usr/bin/env python3
"""Times random loop nests with and without the plugin, to find where its cost model is wrong."""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from c_source import program
from nests import generate
from tree import Kernel

HERE = Path(__file__).resolve().parent
KERNELS_PER_SEED = 40
# The sizes to time, by the limit that the generator gives a kernel for its depth.
SIZES = {200: (100, 600), 72: (48, 160), 11: (14, 36)}
# A shorter call is lost in the clock's own time.
LEAST_NANOSECONDS = 1000
ROUNDS = 2


def build(kernels: list[Kernel], command: list[str], output: Path) -> str:
    """Returns the plugin's log."""
    source = output.with_suffix(".c")
    source.write_text(program([replace(each, limit=SIZES[each.limit][-1]) for each in kernels]))
    command = [
        *command,
        "-w",
        f"-I{HERE}",
        str(source),
        str(HERE / "timer.c"),
        "-lm",
        f"-o{output}",
    ]
    variables = os.environ | {"SCOPTILE_LOG": "debug"}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stderr


def speed_up(programs: list[Path], position: int, size: int) -> float | None:
    def time(of: Path) -> float:
        return float(subprocess.check_output([of, str(position), str(size)]))

    rounds = [[time(each) for each in programs] for _ in range(ROUNDS)]
    plain, optimised = (min(times) for times in zip(*rounds, strict=True))
    return plain / optimised if max(plain, optimised) >= LEAST_NANOSECONDS else None


def try_seed(seed: int, arguments: argparse.Namespace, folder: Path) -> list[float]:
    """Prints a line for each transformed kernel, and returns its speed-ups."""
    kernels = [generate(1000 * seed + number, True) for number in range(KERNELS_PER_SEED)]
    compiler = [arguments.clang, *shlex.split(arguments.flags)]
    programs = [folder / "plain", folder / "optimised"]
    found: list[float] = []
    build(kernels, compiler, programs[0])
    log = build(kernels, [*compiler, f"-fpass-plugin={arguments.plugin}"], programs[1])
    for position, kernel in enumerate(kernels):
        if steps := dict.fromkeys(re.findall(rf"k{kernel.seed}: loop nest transformed: (.*)", log)):
            ratios = [speed_up(programs, position, size) for size in SIZES[kernel.limit]]
            figures = " ".join(f"{ratio:.2f}" if ratio else "-" for ratio in ratios)
            print(f"k{kernel.seed} {figures} {' | '.join(steps)}", flush=True)
            found += filter(None, ratios)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--seeds", type=int, default=25, help="how many seeds, of 40 kernels each")
    parser.add_argument("--plugin", type=Path, default=HERE / "../../target/release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--flags", default="-O3 -march=native")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(arguments.first, arguments.first + arguments.seeds)
        ratios = [each for seed in seeds for each in try_seed(seed, arguments, Path(folder))]
    slower = [f"{sum(each < bar for each in ratios)} below {bar}" for bar in (0.9, 0.75, 0.5)]
    print(
        f"{len(ratios)} timings, geometric mean {geometric_mean(ratios):.2f}, {', '.join(slower)}"
    )


if __name__ == "__main__":
    main()
