#!/usr/bin/env python3
"""Times random loop nests with and without the plugin, to find where its cost model is wrong."""

import argparse
import math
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
# A timing that seems to show a loss is repeated, since noise only ever adds time.
LOSS = 0.9
LEAST_ROUNDS, MOST_ROUNDS = 2, 8


def build(kernels: list[Kernel], command: list[str], output: Path, options: str = "") -> str:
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
    variables = os.environ | {"SCOPTILE_LOG": "debug", "SCOPTILE_OPTIONS": options}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stderr


def speed_ups(programs: list[Path], position: int, size: int) -> list[float]:
    """Times each program after the first against the first. A call that is too short gives none."""
    least = [math.inf] * len(programs)
    for rounds in range(1, MOST_ROUNDS + 1):
        for index, each in enumerate(programs):
            time = float(subprocess.check_output([each, str(position), str(size)]))
            least[index] = min(least[index], time)
        if max(least) < LEAST_NANOSECONDS:
            return []
        if rounds >= LEAST_ROUNDS and least[0] / max(least) >= LOSS:
            break
    return [least[0] / each for each in least[1:]]


def try_seed(seed: int, arguments: argparse.Namespace, folder: Path) -> list[list[float]]:
    """Prints a line for each timing of a transformed kernel, and returns their speed-ups."""
    kernels = [generate(1000 * seed + number, True) for number in range(KERNELS_PER_SEED)]
    compiler = [arguments.clang, *shlex.split(arguments.flags)]
    programs = [folder / "plain"]
    build(kernels, compiler, programs[0])
    log = ""
    for options in arguments.options or [""]:
        programs.append(folder / f"optimised{len(programs)}")
        log += build(
            kernels, [*compiler, f"-fpass-plugin={arguments.plugin}"], programs[-1], options
        )
    found: list[list[float]] = []
    for position, kernel in enumerate(kernels):
        steps = dict.fromkeys(re.findall(rf"k{kernel.seed}: loop nest transformed: (.*)", log))
        for size in SIZES[kernel.limit] if steps else ():
            if ratios := speed_ups(programs, position, size):
                figures = " ".join(f"{ratio:.2f}" for ratio in ratios)
                print(f"k{kernel.seed} at {size}: {figures} {' | '.join(steps)}", flush=True)
                found.append(ratios)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--seeds", type=int, default=25, help="how many seeds, of 40 kernels each")
    parser.add_argument("--plugin", type=Path, default=HERE / "../../target/release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--flags", default="-O3 -march=native")
    parser.add_argument("--options", action="append", help="the plugin's; repeat it to compare")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(arguments.first, arguments.first + arguments.seeds)
        timings = [each for seed in seeds for each in try_seed(seed, arguments, Path(folder))]
    for options, ratios in zip(arguments.options or [""], zip(*timings, strict=True), strict=False):
        slower = [f"{sum(each < bar for each in ratios)} below {bar}" for bar in (LOSS, 0.75, 0.5)]
        mean = f"geometric mean {geometric_mean(ratios):.2f}"
        print(f"{options or 'defaults'}: {len(ratios)} timings, {mean}, {', '.join(slower)}")


if __name__ == "__main__":
    main()
