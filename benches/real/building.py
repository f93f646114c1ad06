"""Builds a workload's program, with or without the plugin, unless it is built already."""

import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workloads import Crate, Library, Source, Workload

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent.parent / "tests/real"))

from fetch import fetch_crate, fetch_debian, fetch_pypi

DRIVERS = HERE / "drivers"
MANIFEST = """[package]
name = "program"
edition = "2024"

[[bin]]
name = "program"
path = {driver}

[dependencies]
{name} = {{ path = {source}, default-features = false }}

[profile.release]
codegen-units = 1
debug = "line-tables-only"

[workspace]
"""


class Failure(Exception):
    """Ends one workload, but not the others."""


@dataclass(frozen=True)
class Program:
    path: Path
    build_seconds: float


def fetched(source: Source, work: Path) -> Path:
    folder = work / "sources" / f"{source.name}-{source.version}".rstrip("-")
    if not folder.exists():
        # An interrupted download must not pass for a whole one.
        partial = work / "sources/partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            if source.registry == "crates":
                fetch_crate(source.name, source.version, partial)
            elif source.registry == "pypi":
                fetch_pypi(source.name, source.version, partial)
            else:
                fetch_debian(source.name, partial, work / "apt")
        except subprocess.CalledProcessError as error:
            raise Failure(f"could not fetch {source.name}") from error
        partial.rename(folder)
    return next(each for each in folder.iterdir() if each.is_dir())


def compiler_for(file: Path) -> list[str]:
    if file.suffix == ".c":
        return ["clang-22"]
    if file.suffix == ".cpp":
        return ["clang++-22"]
    # By default flang lets LLVM fuse any product with any sum, which leaves the bits open.
    return ["flang-22", "-ffp-contract=off"]


@dataclass(frozen=True)
class Build:
    """One side of the comparison, in a folder of its own."""

    source: Path
    folder: Path
    portable: bool
    plugin: Path | None
    profile: Path | None = None

    def program(self, workload: Workload) -> Program:
        if isinstance(workload, Crate):
            return self.crate(workload)
        return self.library(workload)

    def library(self, library: Library) -> Program:
        common = ["-w", "-gline-tables-only", "-I.", *library.flags.split()]
        common += [f"-I{self.source / folder}" for folder in library.includes.split()]
        flags = [*common, *(["-O2"] if self.portable else ["-O3", "-march=native"])]
        if self.plugin:
            flags.append(f"-fpass-plugin={self.plugin}")
        commands, objects = [], []
        for file in library.files(self.source):
            objects.append(f"{file.parent.name}-{file.stem}.o")
            # The linker can then drop the functions that need files which are left out.
            sections = ["-ffunction-sections", "-fdata-sections"] * (file.suffix in (".c", ".cpp"))
            commands.append([*compiler_for(file), *flags, *sections, "-c", str(file), "-o"])
            commands[-1].append(objects[-1])

        def compile_all() -> float:
            self.run(["bash", "-ec", library.configure], SOURCE=str(self.source))
            return sum(map(self.run, commands))

        inputs = [commands, library.configure, version_of("clang-22")]
        seconds = self.cached(inputs, compile_all)
        # The driver never sees the plugin, so that only the library is measured.
        driver = DRIVERS / library.driver
        flags = ["-O2", *common, f"-DSOURCE={json.dumps(str(self.source))}"]
        self.run([*compiler_for(driver), *flags, "-c", str(driver), "-o", "driver.o"])
        linker = "flang-22" if commands[0][0] == "flang-22" else "clang++-22"
        self.run([linker, "driver.o", *objects, "-Wl,--gc-sections", "-o", "program"])
        return Program(self.folder / "program", seconds)

    def crate(self, crate: Crate) -> Program:
        driver = DRIVERS / crate.driver
        manifest = MANIFEST.format(
            name=crate.source.name,
            driver=json.dumps(str(driver)),
            source=json.dumps(str(self.source)),
        )
        flags = ["--cap-lints=allow"]
        flags += ["-Copt-level=2"] if self.portable else ["-Ctarget-cpu=native"]
        if self.plugin:
            if "LLVM version: 22." not in version_of("rustc"):
                raise Failure("rustc cannot load the plugin: `rustc -vV` must name LLVM 22")
            flags.append(f"-Zllvm-plugins={self.plugin}")

        def compile_all() -> float:
            # The two sides share the manifest, and with it the versions of the dependencies.
            (self.folder.parent / "Cargo.toml").write_text(manifest)
            self.run(["cargo", "fetch"])
            return self.run(
                ["cargo", "build", "--release", "--jobs=1", "--target-dir=."],
                CARGO_ENCODED_RUSTFLAGS="\x1f".join(flags),
                RUSTC_BOOTSTRAP="1",
            )

        # Generic code is compiled where it is used, so here the driver is part of the build.
        texts = [file.read_text() for file in (driver, DRIVERS / "cases.rs")]
        seconds = self.cached([manifest, flags, texts, version_of("rustc")], compile_all)
        return Program(self.folder / "release/program", seconds)

    def cached(self, inputs: object, compile_all: Callable[[], float]) -> float:
        """The CPU seconds of the build, which is done afresh only if its inputs have changed."""
        digest = hashlib.sha256(repr(inputs).encode())
        if self.plugin:
            digest.update(self.plugin.read_bytes())
            digest.update(os.environ.get("SCOPTILE_OPTIONS", "").encode())
        if self.profile:
            digest.update(self.profile.read_bytes())
        stamp = self.folder / f"seconds-{digest.hexdigest()[:16]}"
        if not stamp.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            stamp.write_text(str(compile_all()))
        return float(stamp.read_text())

    def run(self, command: Sequence[str], **variables: str) -> float:
        """The CPU seconds that the command takes."""
        log = self.folder / "build.log"
        if self.profile:
            given = os.environ.get("SCOPTILE_OPTIONS", "")
            variables["SCOPTILE_OPTIONS"] = f"{given};profile={self.profile}"
        before = children_seconds()
        with log.open("a") as output:
            print(*command, file=output, flush=True)
            status = subprocess.call(
                command, cwd=self.folder, env=os.environ | variables, stdout=output, stderr=output
            )
        if status:
            raise Failure(f"{command[0]} failed; see {log}")
        return children_seconds() - before


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def version_of(compiler: str) -> str:
    flag = "-vV" if compiler == "rustc" else "--version"
    return subprocess.check_output([compiler, flag], text=True)
