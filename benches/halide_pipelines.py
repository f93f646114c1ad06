#!/usr/bin/env python3
"""Times two programs of kernels/pipelines: plain, with the plugin, and rewritten in Halide.

Halide's autoscheduler writes a schedule for one thread and for the size that is timed. Unlike the
plugin, Halide may reorder float arithmetic, so its result is compared with NumPy's within a
tolerance. The first run installs both packages in target/halide-venv.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tables import ROOT, Row

VENV = ROOT / "target/halide-venv"
REQUIREMENTS = ["halide==21.*", "numpy==2.*"]


def parse_arguments() -> argparse.Namespace:
    built = ROOT / "target/release"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", type=Path, default=built / "libscoptile.so")
    parser.add_argument("--scoptile", type=Path, default=built / "scoptile", help="the command")
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    for file in (arguments.plugin, arguments.scoptile):
        if not file.is_file():
            parser.error(f"found no {file}: run `cargo build --release`")
    return arguments


def restart_in_venv() -> None:
    # An interrupted installation must not pass for a whole one.
    stamp, wanted = VENV / "installed", " ".join(REQUIREMENTS)
    python = VENV / "bin/python"
    if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
        install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        try:
            subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
            subprocess.run([python, *install, *REQUIREMENTS], check=True)
        except subprocess.CalledProcessError:
            sys.exit(f"error: could not install {wanted} in {VENV}")
        stamp.write_text(wanted)
    os.execv(python, [str(python), *sys.argv])


if __name__ == "__main__" and Path(sys.prefix).resolve() != VENV.resolve():
    parse_arguments()  # --help and a wrong flag need no installation.
    restart_in_venv()

# Halide has no type stubs, and the linters' environment lacks it altogether.
import halide as hl  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.floating[Any]]

AUTOSCHEDULERS = ["Adams2019", "Mullapudi2016"]
# The largest absolute error. Every value is of the order of 1.
TOLERANCE = 1e-4
# As in the programs.
AMOUNT = 1.5
GRAVITY, RATIO, SPEED = 9.81, 0.05, 7.0


def sharpen_in_halide(inputs: list[Any]) -> Any:
    (src,) = inputs
    x, y = hl.Var("x"), hl.Var("y")
    across, blurred, dst = hl.Func("across"), hl.Func("blurred"), hl.Func("dst")

    def gaussian(p: list[Any]) -> Any:
        return (p[0] + 4 * p[1] + 6 * p[2] + 4 * p[3] + p[4]) / 16

    across[x, y] = gaussian([src[x + k, y] for k in range(-2, 3)])
    blurred[x, y] = gaussian([across[x, y + k] for k in range(-2, 3)])
    dst[x, y] = src[x, y] + hl.f32(AMOUNT) * (src[x, y] - blurred[x, y])
    return dst


def sharpen_in_numpy(inputs: list[Image]) -> list[Image]:
    (src,) = inputs
    height, width = src.shape
    taps = list(enumerate([1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16]))
    across: Any = sum(tap * src[:, k : width - 4 + k] for k, tap in taps)
    blurred = sum(tap * across[k : height - 4 + k] for k, tap in taps)
    return [(1 + AMOUNT) * src[2:-2, 2:-2] - AMOUNT * blurred]


def shallow_water_in_halide(inputs: list[Any]) -> Any:
    h, hu, hv = inputs
    x, y = hl.Var("x"), hl.Var("y")
    fx, fy, updated = hl.Func("fx"), hl.Func("fy"), hl.Func("updated")
    half, gravity, ratio, speed = map(hl.f32, (0.5, GRAVITY, RATIO, SPEED))

    def fluxes(normal: Any, after: tuple[Any, Any]) -> tuple[Any, ...]:
        """Through the face between a cell and `after`. `normal` is the momentum across it."""
        ul, ur = normal[x, y] / h[x, y], normal[after] / h[after]
        pressure = half * gravity * (h[x, y] * h[x, y] + h[after] * h[after])
        sums = [normal[x, y] + normal[after]]
        for momentum in (hu, hv):
            carried = momentum[x, y] * ul + momentum[after] * ur
            sums.append(carried + pressure if momentum is normal else carried)
        pairs = zip(sums, inputs, strict=True)
        return tuple(half * (total - speed * (q[after] - q[x, y])) for total, q in pairs)

    fx[x, y] = fluxes(hu, (x + 1, y))
    fy[x, y] = fluxes(hv, (x, y + 1))
    updated[x, y] = tuple(
        q[x, y] - ratio * (fx[x, y][k] - fx[x - 1, y][k] + fy[x, y][k] - fy[x, y - 1][k])
        for k, q in enumerate(inputs)
    )
    return updated


def shallow_water_in_numpy(inputs: list[Image]) -> list[Image]:
    h, hu, hv = inputs
    pressure = GRAVITY / 2 * h * h
    along_x = [hu, hu * hu / h + pressure, hu * hv / h]
    along_y = [hv, hu * hv / h, hv * hv / h + pressure]
    updated = []
    for q, f, g in zip(inputs, along_x, along_y, strict=True):
        fx = (f[1:-1, :-1] + f[1:-1, 1:] - SPEED * np.diff(q[1:-1], axis=1)) / 2
        fy = (g[:-1, 1:-1] + g[1:, 1:-1] - SPEED * np.diff(q[:, 1:-1], axis=0)) / 2
        updated.append(q[1:-1, 1:-1] - RATIO * (np.diff(fx, axis=1) + np.diff(fy, axis=0)))
    return updated


@dataclass(frozen=True)
class Program:
    """Each frame maps `planes` images to as many, of which it writes all but the border."""

    name: str
    planes: int
    border: int
    # Whether a frame's output is the next one's input.
    feeds_back: bool
    in_halide: Callable[[list[Any]], Any]
    in_numpy: Callable[[list[Image]], list[Image]]

    @property
    def source(self) -> Path:
        return ROOT / "kernels/pipelines" / self.name

    def sizes(self) -> tuple[int, int, int]:
        """The width, the height and the number of frames that the program has with SIZE=large."""
        found = re.findall(r"bench_size\(\d+, (\d+)\)", self.source.read_text())
        if len(found) != 3:
            sys.exit(f"error: {self.name} must call bench_size for width, height and frames only")
        width, height, frames = map(int, found)
        return width, height, frames

    def interior(self, image: Image) -> Image:
        return image[self.border : -self.border, self.border : -self.border]


PROGRAMS = [
    Program("blur_sharpen.c", 1, 2, False, sharpen_in_halide, sharpen_in_numpy),
    Program("finite_volume.cpp", 3, 1, True, shallow_water_in_halide, shallow_water_in_numpy),
]

# Computes one frame, from its first argument into its second.
Step = Callable[[list[Image], list[Image]], None]


def load_autoscheduler() -> str:
    for name in AUTOSCHEDULERS:
        for library in Path(hl.install_dir()).glob(f"lib*/libautoschedule_{name.lower()}.so"):
            hl.load_plugin(str(library))
            return name
    sys.exit(f"error: this Halide has neither {' nor '.join(AUTOSCHEDULERS)}")


def compile_with_halide(program: Program, autoscheduler: str) -> Step:
    width, height, _ = program.sizes()
    border = program.border
    parameters = [hl.ImageParam(hl.Float(32), 2, f"input{k}") for k in range(program.planes)]
    for parameter in parameters:
        parameter.set_estimates([(0, width), (0, height)])
    output = program.in_halide(parameters)
    output.set_estimates([(border, width - 2 * border), (border, height - 2 * border)])
    pipeline, target = hl.Pipeline(output), hl.get_host_target()
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(autoscheduler, {"parallelism": 1}))
    pipeline.compile_jit(target)

    def step(inputs: list[Image], outputs: list[Image]) -> None:
        sources = [hl.Buffer(image) for image in inputs]
        for parameter, source in zip(parameters, sources, strict=True):
            parameter.set(source)
        results = [hl.Buffer(program.interior(image)) for image in outputs]
        for result in results:
            result.set_min([border, border])
        pipeline.realize(results, target)

    return step


def run_frames(program: Program, step: Step, initial: list[Image]) -> tuple[float, list[Image]]:
    """The seconds that all frames take, and the last one's output."""
    *_, frames = program.sizes()
    inputs, outputs = ([image.copy() for image in initial] for _ in range(2))
    start = time.perf_counter()
    for frame in range(frames):
        if frame and program.feeds_back:
            inputs, outputs = outputs, inputs
        step(inputs, outputs)
    return time.perf_counter() - start, outputs


def time_halide(program: Program, autoscheduler: str, runs: int) -> tuple[float, float]:
    """The seconds of the fastest run, and the largest difference from NumPy's result."""

    def reference(inputs: list[Image], outputs: list[Image]) -> None:
        for output, values in zip(outputs, program.in_numpy(inputs), strict=True):
            program.interior(output)[:] = values

    width, height, _ = program.sizes()
    # The range of bench_fill_f32.
    noise = np.random.default_rng(1).random((program.planes, height, width), np.float32) + 0.5
    initial: list[Image] = list(noise)
    _, expected = run_frames(program, reference, initial)
    step = compile_with_halide(program, autoscheduler)
    fastest, error = math.inf, 0.0
    for _ in range(runs):
        seconds, outputs = run_frames(program, step, initial)
        difference = float(np.abs(np.subtract(outputs, expected)).max())
        if math.isnan(difference) or difference > TOLERANCE:
            sys.exit(f"error: {program.name}: Halide and NumPy differ by {difference:.1e}")
        fastest, error = min(fastest, seconds), max(error, difference)
    return fastest, error


def time_builds(program: Program, arguments: argparse.Namespace) -> tuple[float, float]:
    """The seconds of the plain build and of the plugin's, which must give the same bits."""
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder, "figures.json")
        command = [arguments.scoptile.resolve(), "bench", program.source, f"--json={figures}"]
        command += [f"--plugin={arguments.plugin.resolve()}", f"--runs={arguments.runs}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}error: `scoptile bench` failed on {program.name}")
        row: Row = json.loads(figures.read_bytes())[0]
    # Options from SCOPTILE_OPTIONS become part of the variant's name.
    plugin = row["variants"][0]
    if not plugin or not plugin["seconds"] or not row["plain"]["seconds"]:
        sys.exit(f"error: `scoptile bench` gave no time for {program.name}")
    return row["plain"]["seconds"], plugin["seconds"]


def main() -> None:
    arguments = parse_arguments()
    # A schedule for one thread may still mark loops as parallel.
    os.environ["HL_NUM_THREADS"] = "1"
    autoscheduler = load_autoscheduler()
    print(f"Seconds on one thread, best of {arguments.runs}. Halide's schedules: {autoscheduler}.")
    titles = "".join(f"{title:>9}" for title in ("plain", "plugin", "Halide", "error"))
    print(f"{'program':20}{'size':>11}{'frames':>8}{titles}", flush=True)
    for program in PROGRAMS:
        width, height, frames = program.sizes()
        plain, plugin = time_builds(program, arguments)
        halide, error = time_halide(program, autoscheduler, arguments.runs)
        figures = f"{plain:9.3f}{plugin:9.3f}{halide:9.3f}{error:9.0e}"
        print(f"{program.name:20}{f'{width}x{height}':>11}{frames:8}{figures}", flush=True)


if __name__ == "__main__":
    main()
