"""Asks the plugin, through its option `sample`, for a nest's schedules and their features."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from families import Nest, Workload

Json = dict[str, Any]


@dataclass(frozen=True)
class Compiler:
    clang: str
    plugin: Path
    flags: list[str]
    folder: Path

    def compile(self, nest: Nest, name: str, request: Json | None) -> tuple[Path, Json | None]:
        """Returns the shared library, and the plugin's answer if it has modelled the nest."""
        base = self.folder / f"{nest.name}.{name}"
        source, library = Path(f"{base}.c"), Path(f"{base}.so")
        source.write_text(nest.source())
        command = [
            self.clang,
            *self.flags,
            "-fno-math-errno",
            "-fno-discard-value-names",
            str(source),
        ]
        only_asks = request is not None and "build" not in request
        command += ["-c", "-emit-llvm"] if only_asks else ["-shared", "-fPIC"]
        options = ""
        if request is not None:
            Path(f"{base}.json").write_text(json.dumps(request))
            command.append(f"-fpass-plugin={self.plugin}")
            options = f"sample={base}.json"
        environment = os.environ | {"SCOPTILE_OPTIONS": options}
        done = subprocess.run(
            [*command, "-o", str(library)],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{nest.name}: {done.stderr}")
        answers = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
        return library, answers[0] if len(answers) == 1 else None

    def describe(
        self, nest: Nest, workloads: list[Workload], schedules: list[Json] | None
    ) -> Json | None:
        """Without `schedules`, for those that the optimiser ranks best."""
        return self.compile(nest, "asked", {"workloads": workloads, "schedules": schedules})[1]
