"""Turns kernels into programs under one setting, and runs them."""

import argparse
import os
import shlex
import subprocess
from pathlib import Path

import c_source
import fortran_source
from settings import ALONE, Setting
from tree import Kernel

HERE = Path(__file__).resolve().parent
SECONDS = 180
DRIVER = ["driver", "data", "hooks"]

Done = subprocess.CompletedProcess[str]


def sources(kernels: list[Kernel], language: str) -> dict[str, str]:
    """By suffix. The first holds the kernels."""
    if language == "c":
        return {".c": c_source.program(kernels)}
    return {".f90": fortran_source.program(kernels), ".c": c_source.catalogue(kernels)}


class Builder:
    def __init__(self, arguments: argparse.Namespace, setting: Setting, folder: Path) -> None:
        self.arguments, self.setting, self.folder = arguments, setting, folder
        self.is_fortran = arguments.language == "fortran"
        self.clang("-O1", "-c", *(f"{HERE}/{name}.c" for name in DRIVER)).check_returncode()

    def run(self, *command: str, options: str = "") -> Done:
        variables = {"SCOPTILE_OPTIONS": options, "SCOPTILE_LOG": "debug"}
        variables |= {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        return subprocess.run(
            ["timeout", str(SECONDS), *command],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )

    def sibling(self, tool: str) -> str:
        """The tool of clang's version."""
        return tool.join(self.arguments.clang.rsplit("clang", 1))

    def clang(self, *words: str, options: str = "") -> Done:
        command = [self.arguments.clang, "-w", f"-I{HERE}", *self.setting.flags, *words]
        return self.run(*command, options=options)

    def prepare(self, kernels: list[Kernel]) -> None:
        """Builds what all programs share. Raises `CalledProcessError` if the C is not valid."""
        for suffix, text in sources(kernels, self.arguments.language).items():
            (self.folder / f"kernels{suffix}").write_text(text)
        if self.is_fortran:
            self.clang("-c", "kernels.c", "-o", "shared.o").check_returncode()
            return
        source = [f"-x{self.setting.dialect}", "-c", "kernels.c"]
        checks = ["-fsanitize=undefined", "-fsanitize-trap=undefined"]
        self.clang("-DREFERENCE", *checks, *source, "-o", "shared.o").check_returncode()
        if self.setting.earlier:
            self.clang(*self.setting.earlier, "-emit-llvm", *source).check_returncode()

    def compile(self, options: str | None, flags: list[str]) -> Done:
        """Without options there is no plugin."""
        setting, library = self.setting, self.arguments.plugin.resolve()
        words = [setting.level, *flags, "-c", "-o", "kernels.o"]
        words += [f"-fpass-plugin={library}"] * (options is not None)
        if self.is_fortran:
            command = [self.sibling("flang"), "-w", *setting.flags, *words, "kernels.f90"]
            return self.run(*command, options=options or "")
        if setting.level != ALONE:
            source = ["kernels.bc"] if setting.earlier else [f"-x{setting.dialect}", "kernels.c"]
            return self.clang("-fverify-intermediate-code", *words, *source, options=options or "")
        # The plugin folds constants as any pipeline does, which takes their product out of a multiply-add.
        passes = ["-O1"] if options is None else [f"-load-pass-plugin={library}", ALONE]
        command = [self.sibling("opt"), *passes, "kernels.bc", "-o=new.bc"]
        done = self.run(*command, options=options or "")
        if not done.returncode:
            self.clang("-O0", "-c", "new.bc", "-o", "kernels.o").check_returncode()
        return done

    def build(self, options: str | None, flags: list[str]) -> Done:
        """Returns the step that failed, or else the compiler's with the plugin's log."""
        compiled = self.compile(options, flags)
        if compiled.returncode:
            return compiled
        words = ["kernels.o", "shared.o", *(f"{name}.o" for name in DRIVER), "-lm"]
        words += self.setting.linking
        # flang's run-time library is installed only for the machine itself.
        if self.is_fortran and not self.arguments.target:
            linked = self.run(self.sibling("flang"), *words)
        else:
            linked = self.clang(*words)
        return linked if linked.returncode else compiled

    def execute(self, position: int, kernel: Kernel) -> Done:
        command = ["./a.out", str(position), str(kernel.seed), *self.setting.checks]
        return self.run(*shlex.split(self.arguments.runner), *command)
