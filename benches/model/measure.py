"""Times the source and the best schedules of every generated nest, on this machine."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Any

from families import Nest, all_nests
from plugin import Compiler, Json

SCHEDULES = 8
# The optimiser offers few shapes of one register block. These vectors and rows show what the others cost.
SHAPES = [(1, 8), (2, 4)]
WORKLOADS = 12


def reshaped(schedule: Any, vectors: int, rows: int) -> Any:
    """The schedule with another shape for each block that has both vectors and rows."""
    if isinstance(schedule, list):
        return [reshaped(part, vectors, rows) for part in schedule]
    if not isinstance(schedule, dict):
        return schedule
    if (vector := schedule.get("vector")) and (unrolled := schedule.get("unrolled")):
        vector = vector | {"count": vectors * vector["width"]}
        return schedule | {"vector": vector, "unrolled": unrolled | {"count": rows}}
    return {key: reshaped(part, vectors, rows) for key, part in schedule.items()}


def build(compiler: Compiler, nest: Nest) -> tuple[list[Json], list[Path]]:
    """The schedules that can be built, and the libraries: the source's twice, and then theirs."""
    answer = compiler.describe(nest, [], None)
    libraries = [compiler.compile(nest, name, None)[0] for name in ("plain", "control")]
    schedules, wanted = [], answer["schedules"][:SCHEDULES] if answer else []
    others = [reshaped(best, *shape) for best in wanted[:1] for shape in SHAPES]
    for rank, schedule in enumerate(wanted + [other for other in others if other not in wanted]):
        request = {"workloads": [], "schedules": [schedule], "build": 0}
        library, built = compiler.compile(nest, str(rank), request)
        if built and built["built"]:
            schedules.append(schedule)
            libraries.append(library)
    return schedules, libraries


def time(compiler: Compiler, nest: Nest, schedules: list[Json], libraries: list[Path]) -> Json:
    timer = compiler.folder / f"timer {nest.element}"
    if not timer.exists():
        source = Path(__file__).with_name("timer.c")
        subprocess.run(
            [compiler.clang, "-O2", f"-DT={nest.element}", source, "-o", timer], check=True
        )
    workloads = nest.workloads(WORKLOADS)
    lines = [
        f"{' '.join(str(int(w.get(size, 1))) for size in 'nmk')} {w['rate']}" for w in workloads
    ]
    done = subprocess.run(
        [timer, *libraries], input="\n".join(lines), capture_output=True, text=True, check=True
    )
    times = [[float(word) for word in line.split()] for line in done.stdout.splitlines()]
    return {"nest": nest.name, "schedules": schedules, "workloads": workloads, "nanoseconds": times}


def measure(compiler: Compiler) -> list[Json]:
    nests = all_nests()
    with ThreadPoolExecutor(cpu_count()) as pool:
        built = list(pool.map(lambda nest: build(compiler, nest), nests))
    # Only now is the machine quiet.
    return [time(compiler, nest, *own) for nest, own in zip(nests, built, strict=True) if own[0]]
