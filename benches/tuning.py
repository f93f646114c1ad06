#!/usr/bin/env python3
"""Runs `scoptile tune` on each program, and times its result against the plugin without a profile."""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "kernels"
COMPILERS = {
    ".c": f"clang-22 -O3 -march=native -I{shlex.quote(str(KERNELS))} harness.o -lm",
    ".cpp": f"clang++-22 -O3 -march=native -I{shlex.quote(str(KERNELS))} harness.o",
    ".f90": "flang-22 -O3 -march=native -ffp-contract=off harness.o",
    # `tune` reaches rustc through the wrapper that cargo would call.
    ".rs": "$RUSTC_WRAPPER rustc --edition=2024 -Copt-level=3 -Ccodegen-units=1"
    " -Ctarget-cpu=native -Clink-arg=harness.o",
}


def shell(command: str, folder: Path) -> str:
    variables = os.environ | {"SIZE": "large", "RUSTC_BOOTSTRAP": "1"}
    done = subprocess.run(
        ["sh", "-c", command],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise SystemExit(f"error: `{command}` failed\n{done.stderr[-2000:]}")
    return done.stderr


def gain(program: Path, folder: Path, arguments: argparse.Namespace) -> float:
    plugin = arguments.plugin.resolve()
    build = f"{COMPILERS[program.suffix]} {shlex.quote(str(program.resolve()))}"
    tune = [str(plugin.with_name("scoptile")), "tune", "--plugin", str(plugin), "--run", "./a"]
    tune += ["--build", f"{build} -o a", "--profile", "profile.json"]
    shell(shlex.join([*tune, "--seconds", str(arguments.seconds)]), folder)
    load = shlex.quote(
        f"{'-Zllvm-plugins' if program.suffix == '.rs' else '-fpass-plugin'}={plugin}"
    )
    shell(f"{build} {load} -o default", folder)
    shell(f"export SCOPTILE_OPTIONS=profile=profile.json; {build} {load} -o tuned", folder)

    def seconds(name: str) -> float:
        return float(re.findall(r"seconds (\S+)", shell(f"./{name}", folder))[0])

    rounds = [(seconds("default"), seconds("tuned")) for _ in range(arguments.runs)]
    return min(before for before, _ in rounds) / min(after for _, after in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--seconds", type=int, default=120, help="for each program")
    parser.add_argument("--runs", type=int, default=5, help="the fastest counts")
    parser.add_argument("--plugin", type=Path, default=ROOT / "target/release/libscoptile.so")
    arguments = parser.parse_args()
    gains = []
    for program in arguments.programs:
        with tempfile.TemporaryDirectory() as name:
            harness = shlex.quote(str(KERNELS / "harness"))
            shell(f"clang-22 -O2 -fPIC -c {harness}.c", Path(name))
            shell(f"flang-22 -fsyntax-only {harness}.f90", Path(name))
            gains.append(gain(program, Path(name), arguments))
        print(f"{program.name:24}{gains[-1]:6.2f}", flush=True)
    print(f"geometric mean {geometric_mean(gains):.2f}, worst {min(gains):.2f}")


if __name__ == "__main__":
    main()
