"""The flags and the plugin's options with which one seed's file is built."""

import argparse
import platform
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from random import Random

# No pass runs after the plugin's, which halves the cost and shows its code as it was written.
ALONE = "-passes=scoptile"


@dataclass(frozen=True)
class Setting:
    options: str
    # `ALONE`, or the flag of a default pipeline.
    level: str
    flags: tuple[str, ...]
    # The flags of a first compilation without the plugin, if there is one.
    earlier: tuple[str, ...]
    # What `-x` takes for a file of kernels in C, which is valid as C++ too.
    dialect: str
    # Flags that only the linker needs.
    linking: tuple[str, ...]
    # The words for the driver.
    checks: tuple[str, ...]

    def __str__(self) -> str:
        earlier = f", after {shlex.join(self.earlier)}" * bool(self.earlier)
        flags = shlex.join([self.level, *self.flags, *["-xc++"] * (self.dialect == "c++")])
        return (
            f"SCOPTILE_OPTIONS='{self.options}' {flags}{earlier}; driver: {' '.join(self.checks)}"
        )


def processors() -> list[str]:
    if platform.machine() != "x86_64":
        return ["-mcpu=generic"]
    features = Path("/proc/cpuinfo").read_text().split()
    needs = {"x86-64": "sse2", "x86-64-v2": "sse4_2", "haswell": "avx2", "x86-64-v4": "avx512vl"}
    return ["-march=native", *(f"-march={cpu}" for cpu, need in needs.items() if need in features)]


def machine_flags(random: Random, arguments: argparse.Namespace) -> list[str]:
    given = shlex.split(arguments.flags)
    if arguments.target:
        return [f"--target={arguments.target}-linux-gnu", *given]
    if arguments.reference == "plain":
        return given or ["-march=native" if platform.machine() == "x86_64" else "-mcpu=native"]
    return given or [random.choice(processors())]


def choose_setting(seed: int, arguments: argparse.Namespace) -> Setting:
    random = Random(seed)

    def some(shares: dict[str, float]) -> list[str]:
        return [word for word, share in shares.items() if random.random() < share]

    plain = arguments.reference == "plain"
    # Only the machine's own OpenMP library is installed.
    threads = not (arguments.flags or arguments.target)
    sizes = "x".join(str(random.choice([1, 2, 3, 5, 8, 16])) for _ in range(3))
    options = some(
        {
            "force": 0.8,
            "parallel": (0.5 if arguments.traps else 0.2) * threads,
            f"tile-sizes={sizes}": 0.15,
            f"vector-bits={random.choice([64, 512])};vector-registers=32": 0.2,
            "l1-cache=1K;l2-cache=4K;l3-cache=16K": 0.5,
        }
    )
    options += filter(None, [arguments.options])
    parallel = "parallel" in re.split(r"\s*[;,]\s*", ";".join(options))
    shares = {"-g": 0.2, "-fwrapv": 0.1, "-fno-strict-aliasing": 0.2 * (arguments.language == "c")}
    flags = some(shares | {"-ffp-contract=off": 0.3 * (not plain)})
    flags += machine_flags(random, arguments)
    optimised = [("-O1",), ("-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops")]
    earlier = random.choice([*[()] * 20, *optimised, *optimised[1:], ("-O3",)])
    level = random.choice(["-O2", "-O3", ALONE, ALONE, ALONE])
    if plain:
        level, earlier = random.choice(["-O2", "-O3"]), ()
    elif level == ALONE:
        earlier = earlier or ("-O2", "-Xclang", "-disable-llvm-passes")
    checks = ["compare"] * (not plain)
    if arguments.traps:
        # Without errno LLVM may vectorise a square root, and may compute it early.
        flags += some({"-fno-math-errno": 0.5 * (arguments.language == "c")})
        checks += ["poison", *["rounding"] * parallel]
    dialect = (
        "c++"
        if arguments.language == "c" and arguments.surroundings and random.random() < 0.15
        else "c"
    )
    linking = ["-fopenmp"] * parallel + ["-static", "-fuse-ld=lld"] * bool(arguments.target)
    return Setting(
        ";".join(options), level, tuple(flags), earlier, dialect, tuple(linking), tuple(checks)
    )
