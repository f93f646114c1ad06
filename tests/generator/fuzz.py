#!/usr/bin/env python3
"""Builds random loop nests with the plugin, and compares what they compute with a plain build.

One seed gives one file of kernels, and the flags and options that it is built with. Seeds are
independent, so a long run can be split with --first and --seeds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import traps
from bench import Bench
from builder import HERE, Builder, sources
from contraction import ContractionWriter
from fortran import FortranWriter
from nests import Writer, generate
from settings import Setting, choose_setting
from surroundings import choose_namesakes, surround
from tree import Kernel


def choose_kernels(seed: int, setting: Setting, arguments: argparse.Namespace) -> list[Kernel]:
    large = "force" not in setting.options
    random = Random(f"file {seed}")
    namesakes = choose_namesakes(random) if arguments.surroundings else ()

    def choose(number: int) -> Kernel:
        fuses = arguments.traps or (arguments.reference == "plain" and number % 5 != 4)
        kind = ContractionWriter if fuses else Writer
        write = traps.generate if arguments.traps else generate
        if arguments.language == "fortran":
            return write(1000 * seed + number, large, FortranWriter)
        return surround(write(1000 * seed + number, large, kind), namesakes, arguments.surroundings)

    return [choose(number) for number in range(arguments.kernels)]


def save(kernel: Kernel, heading: str, arguments: argparse.Namespace) -> Path:
    """Returns the file that holds the nest."""
    arguments.failures.mkdir(parents=True, exist_ok=True)
    paths = []
    for suffix, text in sources([kernel], arguments.language).items():
        mark = "!" if suffix == ".f90" else "//"
        comment = "".join(f"{mark} {line}\n" for line in heading.splitlines())
        paths.append(Path(arguments.failures, f"k{kernel.seed}{suffix}"))
        paths[-1].write_text(comment + text)
    return paths[0]


def try_seed(seed: int, arguments: argparse.Namespace) -> Counter[str]:
    setting = choose_setting(seed, arguments)
    kernels = choose_kernels(seed, setting, arguments)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Builder(arguments, setting, Path(folder)))
        # A trace changes the code, so it could hide a difference or make one.
        untraced = bench.faults(kernels, traced=False)
        traced = bench.faults(kernels, traced=True) if arguments.trace else {}
        counts = Counter(kernels=len(kernels)) + bench.counts
        for kernel, fault in (traced | untraced).items():
            needs_trace = kernel not in untraced
            at_run_time = fault.startswith(("wrong", "crash")) and arguments.reference == "checked"
            if fault.startswith("plain") or (at_run_time and bench.fails_plainly(kernel)):
                print(f"k{kernel.seed} differs without the plugin too", flush=True)
                counts["differ without the plugin"] += 1
                continue
            if fault.startswith("new exception") and bench.raises_plainly(kernel, needs_trace):
                print(f"k{kernel.seed} is hoisted without the plugin too", flush=True)
                counts["hoisted without the plugin"] += 1
                continue
            small, why = kernel, fault
            if arguments.reduce:
                small, why = bench.reduce(kernel, fault, needs_trace)
            note = " (only with trace)" * needs_trace
            path = save(small, f"{setting}{note}\n{why}", arguments)
            print(f"{path}: {why.splitlines()[0]}{note}", flush=True)
            counts.update(["faults", why.partition(":")[0]])
    return counts


def parse_arguments() -> argparse.Namespace:
    target = HERE.parent.parent / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--first", type=int, default=1, help="the first seed")
    add("--seeds", type=int, default=500, help="how many seeds")
    add("--kernels", type=int, default=40, help="kernels for each seed")
    add("--jobs", type=int, default=os.cpu_count(), help="seeds at a time")
    add("--language", choices=["c", "fortran"], default="c")
    add(
        "--reference",
        choices=["checked", "plain"],
        help="checked is -O0 with UBSan. plain is the same build without the plugin, with the "
        "compiler's own contraction: Fortran, --target and --traps imply it",
    )
    add("--target", choices=["aarch64", "riscv64", "s390x"], help="cross-build, and run in qemu")
    add("--traps", action="store_true", help="look for new floating-point exceptions")
    add(
        "--surroundings",
        type=float,
        default=0.4,
        metavar="SHARE",
        help="the share of C kernels with varied linkage, globals, hooks and callers",
    )
    add("--plugin", type=Path, default=target / "release/libscoptile.so")
    add("--clang", default="clang-22", help="flang and opt are taken from beside it")
    add("--flags", default="", help="compiler flags, in place of a choice of CPU")
    add("--options", default="", help="more options for the plugin")
    add("--runner", default="", help="a command that runs programs, such as qemu")
    add("--failures", type=Path, default=target / "failures")
    add("--reduce", action=switch, default=True)
    add("--trace", action=switch, default=True, help="build again to count what ran fast")
    add("--control", action="store_true", help="leave the plugin out: nothing may differ")
    add(
        "--subject-flags",
        default="",
        help="flags that the reference does not get. With --control, -ffp-contract=off shows how "
        "many kernels can tell a fused product from another",
    )
    arguments = parser.parse_args()
    if arguments.language == "fortran" or arguments.target or arguments.traps:
        if arguments.reference == "checked":
            parser.error("Fortran, --target and --traps need --reference plain")
        arguments.reference = "plain"
    arguments.reference = arguments.reference or "checked"
    if arguments.target and not arguments.runner:
        arguments.runner = f"qemu-{arguments.target}"
    arguments.trace &= not arguments.control
    return arguments


def summary(total: Counter[str], traced: bool) -> str:
    text = f"{total['kernels']} kernels run, {total['faults']} differences"
    if not traced:
        return text
    share = total["ran fast"] / max(total["kernels"], 1)
    return f"{text}, a fast version ran in {total['ran fast']} ({share:.0%})"


def main() -> None:
    arguments = parse_arguments()
    total: Counter[str] = Counter()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = pool.map(lambda seed: try_seed(seed, arguments), seeds)
        try:
            for seed, counts in zip(seeds, results, strict=True):
                total += counts
                figures = ", ".join(f"{n} {what}" for what, n in total.most_common())
                print(f"seed {seed}: {figures}", flush=True)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error}\n{error.stderr[-4000:]}")
    print(summary(total, arguments.trace))
    if total["faults"]:
        sys.exit(f"{total['faults']} faults: see {arguments.failures}")
    if arguments.trace and not total["ran fast"]:
        sys.exit("no fast version ran, so nothing was tested")


if __name__ == "__main__":
    main()
