#!/usr/bin/env python3
"""Tells how evenly the option `parallel` would spread each C program over 16 and 64 threads.

The speed-up that it prints is a bound. It counts idle threads and the work outside teams, but neither the
cost of a barrier nor the bandwidth of memory. `runtime.c` has the method.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parents[1] / "kernels"
THREADS = (16, 64)


def measure(program: Path, plugin: Path, binary: Path) -> tuple[int, list[float]]:
    """The number of barriers, and the speed-up for each of `THREADS`."""
    build = ["clang-22", "-O3", "-march=native", f"-I{KERNELS}", "-o", str(binary)]
    build += [f"-fpass-plugin={plugin}", str(program), str(KERNELS / "harness.c")]
    build += [str(HERE / "runtime.c"), "-lm", "-pthread"]
    variables = os.environ | {
        "SCOPTILE_OPTIONS": "parallel;trial=off;skip=^bench_",
        "SIZE": "large",
    }
    subprocess.run(build, env=variables, check=True)
    log = subprocess.run([binary], env=variables, check=True, capture_output=True, text=True).stderr

    def figure(label: str) -> float:
        return float(re.findall(rf"{label} (\S+)", log)[0])

    whole = figure("seconds")
    serial = max(whole - figure("teams on 1:"), 0)
    speedups = [whole / (serial + figure(f"teams on {threads}:")) for threads in THREADS]
    return int(figure("barriers")), speedups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path)
    default = KERNELS.parent / "target/release/libscoptile.so"
    parser.add_argument("--plugin", type=Path, default=default)
    arguments = parser.parse_args()
    print(f"{'':24}{'barriers':>9}" + "".join(f"{f'on {threads}':>8}" for threads in THREADS))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for program in arguments.programs:
            barriers, speedups = measure(program, arguments.plugin.resolve(), Path(folder, "a"))
            rows.append(speedups)
            print(f"{program.name:24}{barriers:9}" + "".join(f"{each:8.1f}" for each in speedups))
    means = (geometric_mean(column) for column in zip(*rows, strict=True))
    print(f"{'geometric mean':33}" + "".join(f"{each:8.1f}" for each in means))


if __name__ == "__main__":
    main()
