#!/usr/bin/env python3
"""Builds random loop nests with the plugin, and compares what they compute with a plain build.

One seed gives one file of kernels, and the flags and options that it is built with.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from kernels import Kernel, generate, program, smaller

HERE = Path(__file__).resolve().parent
SECONDS = 180
REFERENCE_FAILED = 3
# No pass runs after the plugin's, which halves the cost and shows its code as it was written.
ALONE = "-passes=scoptile"
# Words in the plugin's remarks, for counting what the kernels reach.
FEATURES = ["jammed", "vectorised", "packed", "skewed", "tiled", "fused", "threads"]


@dataclass(frozen=True)
class Setting:
    options: str
    # `ALONE`, or the flag of a default pipeline.
    level: str
    flags: tuple[str, ...]
    # The flags of a first compilation without the plugin, if there is one.
    earlier: tuple[str, ...]

    def __str__(self) -> str:
        earlier = f", after {shlex.join(self.earlier)}" * bool(self.earlier)
        return f"SCOPTILE_OPTIONS='{self.options}' {self.level} {shlex.join(self.flags)}{earlier}"


def processors() -> list[str]:
    if platform.machine() != "x86_64":
        return ["-mcpu=generic"]
    features = Path("/proc/cpuinfo").read_text().split()
    needs = {"x86-64": "sse2", "x86-64-v2": "sse4_2", "haswell": "avx2", "x86-64-v4": "avx512vl"}
    return ["-march=native", *(f"-march={cpu}" for cpu, need in needs.items() if need in features)]


def choose_setting(seed: int, arguments: argparse.Namespace) -> Setting:
    random = Random(seed)

    def some(shares: dict[str, float]) -> list[str]:
        return [word for word, share in shares.items() if random.random() < share]

    sizes = "x".join(str(random.choice([1, 2, 3, 5, 8, 16])) for _ in range(3))
    options = some(
        {
            "force": 0.8,
            "parallel": 0.2 * (not arguments.flags),
            f"tile-sizes={sizes}": 0.15,
            f"vector-bits={random.choice([64, 512])};vector-registers=32": 0.2,
            "l1-cache=1K;l2-cache=4K;l3-cache=16K": 0.5,
        }
    )
    flags = some({"-g": 0.2, "-fwrapv": 0.1, "-fno-strict-aliasing": 0.2, "-ffp-contract=off": 0.3})
    flags += ["-fopenmp"] * ("parallel" in options)
    flags += shlex.split(arguments.flags) or [random.choice(processors())]
    optimised = [("-O1",), ("-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops")]
    earlier = random.choice([*[()] * 20, *optimised, *optimised[1:], ("-O3",)])
    options += ["trace", arguments.options]
    level = random.choice(["-O2", "-O3", ALONE, ALONE, ALONE])
    if level == ALONE:
        earlier = earlier or ("-O2", "-Xclang", "-disable-llvm-passes")
    return Setting(";".join(options), level, tuple(flags), earlier)


class Bench:
    """Builds and runs kernels under one setting."""

    def __init__(self, arguments: argparse.Namespace, setting: Setting, folder: Path) -> None:
        self.arguments, self.setting, self.folder = arguments, setting, folder
        self.counts: Counter[str] = Counter()
        self.clang("-O1", "-c", str(HERE / "driver.c")).check_returncode()

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        variables = {"SCOPTILE_OPTIONS": self.setting.options, "SCOPTILE_LOG": "debug"}
        variables |= {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        return subprocess.run(
            ["timeout", str(SECONDS), *command],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )

    def clang(self, *words: str) -> subprocess.CompletedProcess[str]:
        return self.run(self.arguments.clang, "-w", f"-I{HERE}", *self.setting.flags, *words)

    def build(self, kernels: list[Kernel], plugin: bool) -> subprocess.CompletedProcess[str]:
        """Raises `CalledProcessError` if the kernels are not valid C."""
        source = "kernels.c"
        (self.folder / source).write_text(program(kernels))
        checks = ["-fsanitize=undefined", "-fsanitize-trap=undefined"]
        self.clang("-DREFERENCE", *checks, "-c", source, "-o", "reference.o").check_returncode()
        if self.setting.earlier:
            self.clang(*self.setting.earlier, "-c", "-emit-llvm", source).check_returncode()
            source = "kernels.bc"
        library, others = self.arguments.plugin.resolve(), ["reference.o", "driver.o", "-lm"]
        if self.setting.level != ALONE:
            loading = ["-fverify-intermediate-code", *[f"-fpass-plugin={library}"] * plugin]
            return self.clang(self.setting.level, *loading, source, *others)
        # The plugin folds constants as any pipeline does, which takes their product out of a multiply-add.
        passes = [f"-load-pass-plugin={library}", ALONE] if plugin else ["-O1"]
        done = self.run(
            "opt".join(self.arguments.clang.rsplit("clang", 1)), *passes, source, "-o=new.bc"
        )
        if not done.returncode:
            self.clang("-O0", "new.bc", *others).check_returncode()
        return done

    def faults(self, kernels: list[Kernel], plugin: bool = True) -> dict[Kernel, str]:
        """Each fault starts with its kind and a colon."""
        built = self.build(kernels, plugin)
        if built.returncode and len(kernels) > 1:
            return {key: why for each in kernels for key, why in self.faults([each]).items()}
        if built.returncode:
            return {kernels[0]: f"compiler failed: {built.stderr[-2000:]}"}
        found = {}
        for position, kernel in enumerate(kernels):
            log = "\n".join(re.findall(rf"k{kernel.seed}: (loop nest .*)", built.stderr))
            command = ["./a.out", str(position), str(kernel.seed)]
            ran = self.run(*shlex.split(self.arguments.runner), *command)
            self.count(log, ran.stderr)
            last_case = ran.stdout.splitlines()[-1:]
            if ran.returncode == REFERENCE_FAILED:
                found[kernel] = "reference failed: it left its arrays"
            elif ran.returncode:
                found[kernel] = f"wrong result: status {ran.returncode} with {last_case}\n{log}"
            elif internal := re.search(r".*\[(Bug|Isl)\]", log):
                found[kernel] = f"internal error: {internal[0]}"
        return found

    def count(self, log: str, trace: str) -> None:
        steps = " ".join(re.findall("loop nest transformed: (.*)", log))
        fast = bool(re.search(": fast [1-9]", trace))
        self.counts.update({"kernels": 1, "transformed": int(bool(steps)), "ran fast": int(fast)})
        self.counts.update(word for word in FEATURES if fast and word in steps)
        self.counts.update(
            f"[{kind}]" for kind in set(re.findall(r"\[(\w+)\]$", log, re.MULTILINE))
        )

    def reduce(self, kernel: Kernel, fault: str) -> tuple[Kernel, str]:
        for body in smaller(kernel.body):
            trial = replace(kernel, body=body)
            try:
                own = self.faults([trial]).get(trial, "")
            except subprocess.CalledProcessError:
                continue
            if own.partition(":")[0] == fault.partition(":")[0]:
                return self.reduce(trial, own)
        return kernel, fault


def try_seed(seed: int, arguments: argparse.Namespace) -> Counter[str]:
    setting = choose_setting(seed, arguments)
    large = "force" not in setting.options
    kernels = [generate(1000 * seed + number, large) for number in range(arguments.kernels)]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, setting, Path(folder))
        faults = bench.faults(kernels)
        counts = bench.counts.copy()
        for kernel, fault in faults.items():
            # LLVM alone may fuse a multiply and an add in one build and not in another.
            if fault.startswith("wrong") and bench.faults([kernel], plugin=False):
                print(f"k{kernel.seed} differs without the plugin too", flush=True)
                counts["differ without the plugin"] += 1
                continue
            small, why = bench.reduce(kernel, fault) if arguments.reduce else (kernel, fault)
            arguments.failures.mkdir(parents=True, exist_ok=True)
            path = arguments.failures / f"k{kernel.seed}.c"
            path.write_text(f"/* {setting}\n{why} */\n{program([small])}")
            print(f"{path}: {why.splitlines()[0]}", flush=True)
            counts["faults"] += 1
    return counts


def main() -> None:
    target = HERE.parent.parent / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--seeds", type=int, default=500, help="how many seeds")
    parser.add_argument("--kernels", type=int, default=40, help="kernels for each seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="seeds at a time")
    parser.add_argument("--plugin", type=Path, default=target / "release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--flags", default="", help="compiler flags, in place of a random CPU")
    parser.add_argument("--options", default="", help="more options for the plugin")
    parser.add_argument("--runner", default="", help="a command that runs programs, such as qemu")
    parser.add_argument("--failures", type=Path, default=target / "failures")
    parser.add_argument("--reduce", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = pool.map(lambda seed: try_seed(seed, arguments), seeds)
        for seed, counts in zip(seeds, results, strict=True):
            total += counts
            figures = ", ".join(f"{n} {what}" for what, n in total.most_common())
            print(f"seed {seed}: {figures}", flush=True)
    if total["faults"]:
        sys.exit(f"{total['faults']} faults: see {arguments.failures}")
    if not total["ran fast"]:
        sys.exit("no fast version ran, so nothing was tested")


if __name__ == "__main__":
    main()
