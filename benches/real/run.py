#!/usr/bin/env python3
"""Builds unmodified libraries with and without the plugin, and compares bits, speed and build time.

The programs stay in WORK/{native,portable}/NAME/{plain,plugin}, with line tables for a profiler.
Each runs all its cases, or only the one that its argument names.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean, median

from building import Build, Failure, fetched
from measuring import Case, compare
from workloads import WORKLOADS

DEBIAN_PACKAGES = {"clang-22": "clang-22", "flang-22": "flang-22", "dpkg-source": "dpkg-dev"}


@dataclass(frozen=True)
class Result:
    source: str
    cases: dict[str, Case]
    speedup: float
    plain_build_seconds: float
    plugin_build_seconds: float

    @property
    def build_ratio(self) -> float:
        return self.plugin_build_seconds / self.plain_build_seconds


def require_tools(names: list[str]) -> None:
    missing = [package for tool, package in DEBIAN_PACKAGES.items() if not shutil.which(tool)]
    registries = {WORKLOADS[name].source.registry for name in names}
    if "pypi" in registries and not find_spec("ensurepip"):
        missing.append("python3-venv")
    if missing:
        sys.exit(f"error: as root, run: apt-get install {' '.join(missing)}")
    if "crates" in registries and not shutil.which("cargo"):
        sys.exit("error: found no cargo: install Rust 1.95 with rustup")


def measure(name: str, arguments: argparse.Namespace) -> Result:
    work = arguments.work.resolve()
    source = fetched(WORKLOADS[name].source, work)
    folder = folder_of(name, arguments)
    plain = Build(source, folder / "plain", arguments.portable, None).program(WORKLOADS[name])
    profile = recorded_profile(name, plain.path, folder, arguments) if arguments.profile else None
    side = folder / ("profiled" if profile else "plugin")
    build = Build(source, side, arguments.portable, arguments.plugin.resolve(), profile)
    plugin = build.program(WORKLOADS[name])
    cases = compare(plain.path, plugin.path, arguments.runs)
    speedup = geometric_mean(case.speedup for case in cases.values())
    result = Result(source.name, cases, speedup, plain.build_seconds, plugin.build_seconds)
    write_json(folder / "result.json", asdict(result))
    return result


def recorded_profile(name: str, plain: Path, folder: Path, arguments: argparse.Namespace) -> Path:
    """Runs `scoptile try` on the workload, with this script for its build command."""
    profile, plugin = folder / "profile.json", arguments.plugin.resolve()
    if profile.exists():
        return profile
    build = [sys.executable, __file__, "--only", name, "--work", str(arguments.work.resolve())]
    build += ["--portable"] * arguments.portable + ["--plugin", str(plugin), "--build-in", "tried"]
    program = folder / "tried" / plain.relative_to(folder / "plain")
    command = [str(plugin.with_name("scoptile")), "try", "--plugin", str(plugin)]
    command += ["--build", shlex.join(build), "--run", shlex.quote(str(program))]
    with (folder / "try.log").open("w") as log:
        # The crates are built with rustc's own flag for plugins.
        variables = os.environ | {"RUSTC_BOOTSTRAP": "1"}
        command += ["--profile", str(profile)]
        if subprocess.call(command, env=variables, stdout=log, stderr=log):
            raise Failure(f"`scoptile try` failed; see {log.name}")
    return profile


def folder_of(name: str, arguments: argparse.Namespace) -> Path:
    work: Path = arguments.work.resolve()
    return work / ("portable" if arguments.portable else "native") / name


def build_anew(name: str, arguments: argparse.Namespace) -> None:
    source = fetched(WORKLOADS[name].source, arguments.work.resolve())
    folder = folder_of(name, arguments) / arguments.build_in
    shutil.rmtree(folder, ignore_errors=True)
    Build(source, folder, arguments.portable, None).program(WORKLOADS[name])


def write_json(file: Path, value: object) -> None:
    file.write_text(json.dumps(value, indent=2) + "\n")


def print_result(name: str, result: Result) -> None:
    build = f"build time {result.build_ratio:.2f} times {result.plain_build_seconds:.1f} s"
    print(f"{name} ({result.source}): speed-up {result.speedup:.2f}, {build}")
    for label, case in result.cases.items():
        times = f"{case.plain_seconds:7.3f} s {case.plugin_seconds:7.3f} s {case.speedup:6.2f}"
        print(f"  {label:20}{times}{'' if case.same_bits else '  OTHER BITS'}", flush=True)


def print_summary(results: dict[str, Result]) -> None:
    speedups = {name: result.speedup for name, result in results.items()}
    ratios = {name: result.build_ratio for name, result in results.items()}
    print(f"\nOver {len(results)} of {len(WORKLOADS)} workloads:")
    for title, figures, worst in (
        ("speed-up", speedups, min(speedups, key=speedups.__getitem__)),
        ("build time", ratios, max(ratios, key=ratios.__getitem__)),
    ):
        print(
            f"  {title}: geometric mean {geometric_mean(figures.values()):.2f}, "
            f"median {median(figures.values()):.2f}, worst {figures[worst]:.2f} ({worst})"
        )


def parse_arguments() -> argparse.Namespace:
    target = Path(__file__).resolve().parents[2] / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    parser.add_argument("--portable", action="store_true", help="-O2, not -O3 -march=native")
    parser.add_argument("--plugin", type=Path, default=target / "release/libscoptile.so")
    parser.add_argument("--work", type=Path, default=target / "real-speed", help="where all goes")
    parser.add_argument("--profile", action="store_true", help="build with one from `scoptile try`")
    parser.add_argument("--build-in", metavar="NAME", help="only build, plainly, into this folder")
    parser.add_argument("--json", type=Path, help="gets each result as soon as it is known")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.plugin.is_file():
        parser.error(f"found no plugin at {arguments.plugin}: run `cargo build --release`")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"found no folder for {arguments.json}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    require_tools(arguments.only)
    if arguments.build_in:
        for name in arguments.only:
            build_anew(name, arguments)
        return
    results: dict[str, Result] = {}
    faults = []
    for name in arguments.only:
        try:
            results[name] = measure(name, arguments)
        except Failure as failure:
            print(f"{name}: failed", flush=True)
            faults.append(f"error: {name}: {failure}")
            continue
        print_result(name, results[name])
        faults += [
            f"error: {name}: the plugin changes the result of the case {label}"
            for label, case in results[name].cases.items()
            if not case.same_bits
        ]
        if arguments.json:
            write_json(arguments.json, {key: asdict(each) for key, each in results.items()})
    if results:
        print_summary(results)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
