"""lit's settings. `cargo lit` passes the parameters; docs/testing.md lists the substitutions."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

import lit.formats  # type: ignore[import-not-found]

config: Any = globals()["config"]
lit_config: Any = globals()["lit_config"]

if "build" not in lit_config.params:
    lit_config.fatal("run these tests with `cargo lit [FILTER]`")

tests = Path(__file__).resolve().parent
build = Path(lit_config.params["build"])
bindir = Path(lit_config.params["bindir"])
plugin = build / lit_config.params["library"]
llvm = lit_config.params["llvm"]

config.name = "scoptile"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".ll", ".c", ".cpp", ".f90", ".rs", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "lit")

# conda-forge keeps FileCheck and its kin apart from the other tools.
folders = [str(bindir), str(bindir.parent / "libexec" / "llvm"), config.environment["PATH"]]
config.environment["PATH"] = os.pathsep.join(folders)
config.environment["PLUGIN_UNDER_TEST"] = str(plugin)
config.environment["XDG_DATA_HOME"] = str(build / "lit" / "data")
# What cargo needs to find its toolchain and its registry.
for name, value in os.environ.items():
    for_cargo = name.startswith(("CARGO_HOME", "CARGO_HTTP", "CARGO_BUILD_JOBS", "RUSTUP_", "SSL_"))
    if name == "HOME" or for_cargo or name.lower().endswith("_proxy"):
        config.environment[name] = value

config.available_features.add(f"llvm-{llvm}")
if "slow" in lit_config.params:
    config.available_features.add("slow")
if f"LLVM version: {llvm}." in subprocess.check_output(["rustc", "-vV"], text=True):
    config.available_features.add("rustc")
TOOLS = [
    "ccache",
    "chromium",
    "cmake",
    "dot",
    "dpkg-deb",
    "gdb",
    "libtool",
    "meson",
    "pkg-config",
    "qemu-aarch64",
    "qemu-riscv64",
    "qemu-s390x",
    "valgrind",
]
config.available_features.update(filter(shutil.which, TOOLS))
C_LIBRARIES = {
    "x86-32": "/usr/lib32",
    "aarch64": "/usr/aarch64-linux-gnu/lib",
    "riscv64": "/usr/riscv64-linux-gnu/lib",
    "s390x": "/usr/s390x-linux-gnu/lib",
}
for feature, library in C_LIBRARIES.items():
    if Path(library, "libc.a").exists():
        config.available_features.add(feature)
if "avx2" in Path("/proc/cpuinfo").read_text().split():
    config.available_features.add("avx2")
if (bindir / "flang-new").exists():
    config.available_features.add("flang")
other_llvm = "19" if llvm == "22" else "22"
if shutil.which(f"clang-{other_llvm}"):
    config.available_features.add("other-llvm")

UNOPTIMISED_IR = [
    "-O2",
    "-Xclang",
    "-disable-llvm-passes",
    "-fno-discard-value-names",
    "-S",
    "-emit-llvm",
    "-o",
    "-",
]

# A name comes before any other that it starts with.
commands: dict[str, list[Path | str]] = {
    "%plugin": [plugin],
    "%opt": [bindir / "opt", "-load-pass-plugin", plugin],
    "%clangxx": [bindir / "clang++"],
    "%clang": [bindir / "clang"],
    "%flang": [bindir / "flang-new"],
    "%ir": [bindir / "clang", *UNOPTIMISED_IR],
    "%kernels": [tests.parent / "kernels"],
    "%llvm": [llvm],
    "%other_llvm": [other_llvm],
    "%root": [tests.parent],
    "%scoptile": [build / "scoptile"],
    "%same": [tests / "same"],
}
config.substitutions += [(name, shlex.join(map(str, words))) for name, words in commands.items()]
