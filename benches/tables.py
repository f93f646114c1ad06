#!/usr/bin/env python3
"""Writes the manual's tables of kernel results from benches/results.json.

A table stands between the lines `<!-- results: NAME -->` and `<!-- end of results -->`.
"""

import argparse
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import geometric_mean
from typing import Literal, TypedDict

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benches/results.json"
PAGES = [ROOT / "README.md", ROOT / "docs/performance.md"]
REGION = re.compile(r"(<!-- results: (\S+) -->\n).*?(<!-- end of results -->)", re.DOTALL)

PLUGIN, PARALLEL, OPENBLAS = "plugin", "plugin<parallel>", "openblas"
CLASSIC_COLUMNS = {
    "polly": "Polly",
    "polly-early": "Early Polly",
    "graphite": "GCC with Graphite",
    PLUGIN: "scoptile",
}
Cost = Literal["build_seconds", "code_bytes", "peak_bytes"]
COSTS: dict[Cost, str] = {
    "build_seconds": "Build time, over the plain build's",
    "code_bytes": "Code size, likewise",
    "peak_bytes": "Peak memory of the program, likewise",
}
LEAST_SIDE = 32


class Build(TypedDict):
    variant: str
    fault: str | None
    seconds: float | None
    build_seconds: float
    code_bytes: int
    peak_bytes: int


class Row(TypedDict):
    """One program at one size, as `scoptile bench --json` writes it."""

    program: str
    size: int | None
    plain: Build
    variants: list[Build | None]


class UnusableResults(Exception):
    pass


@dataclass(frozen=True)
class Results:
    machine: str
    rows: list[Row]

    def suite(self, folder: str) -> list[Row]:
        """A row for each program in a folder of `kernels/`."""
        measured = {row["program"]: row for row in self.rows if row["size"] is None}
        files = (ROOT / "kernels" / folder).iterdir()
        names = sorted(file.name for file in files if file.suffix in {".c", ".cpp", ".f90", ".rs"})
        if missing := [name for name in names if name not in measured]:
            raise UnusableResults(f"kernels/{folder} has no results for {', '.join(missing)}")
        return [measured[name] for name in names]


def build(row: Row, variant: str) -> Build:
    for candidate in row["variants"]:
        if candidate and candidate["variant"] == variant:
            if candidate["fault"] and variant in (PLUGIN, PARALLEL):
                raise UnusableResults(f"{variant} fails on {row['program']}: {candidate['fault']}")
            return candidate
    raise UnusableResults(f"{row['program']} was not measured with {variant}")


def speed_up(row: Row, variant: str) -> float:
    """A failed build counts as 1, as it does in `scoptile bench`."""
    measured = build(row, variant)
    plain, seconds = row["plain"]["seconds"], measured["seconds"]
    return plain / seconds if plain and seconds and not measured["fault"] else 1.0


def cell(row: Row, variant: str) -> str:
    if fault := build(row, variant)["fault"]:
        return "timeout" if fault.endswith("timeout") else "fails"
    return f"{speed_up(row, variant):.2f}"


def mean(rows: list[Row], variant: str) -> str:
    return f"{geometric_mean(speed_up(row, variant) for row in rows):.2f}"


def mean_cost(rows: list[Row], variant: str, cost: Cost) -> str:
    """A build that failed has no code and never ran, so it is left out of those means."""
    ratios = (build(row, variant)[cost] / row["plain"][cost] for row in rows)
    return f"{geometric_mean(ratio for ratio in ratios if ratio):.2f}"


def most_added(rows: list[Row], cost: Cost) -> float:
    return max(0, *(build(row, PLUGIN)[cost] - row["plain"][cost] for row in rows))


def table(heading: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def headline(results: Results) -> str:
    def line(folder: str, label: str, with_polly: bool) -> list[str]:
        rows = results.suite(folder)
        polly = mean(rows, "polly") if with_polly else "not measured"
        worst = min(speed_up(row, PLUGIN) for row in rows)
        return [f"{len(rows)} {label}", polly, mean(rows, PLUGIN), f"{worst:.2f}"]

    body = [
        line("classic", "classic kernels", with_polly=True),
        line("everyday", "everyday kernels in four languages", with_polly=False),
    ]
    return table(["Programs", "Polly", "scoptile", "scoptile's worst"], body)


def classic(results: Results) -> str:
    rows = results.suite("classic")
    gains = [speed_up(row, PARALLEL) / speed_up(row, PLUGIN) for row in rows]
    body = [
        [f"`{row['program']}`", *(cell(row, variant) for variant in CLASSIC_COLUMNS), f"{gain:.2f}"]
        for row, gain in zip(rows, gains, strict=True)
    ]
    means = [mean(rows, variant) for variant in CLASSIC_COLUMNS]
    body.append(["**Geometric mean**", *means, f"{geometric_mean(gains):.2f}"])
    for cost, label in COSTS.items():
        body.append([label, *(mean_cost(rows, variant, cost) for variant in CLASSIC_COLUMNS), ""])
    seconds = math.ceil(most_added(rows, "build_seconds") * 10) / 10
    mebibytes = math.ceil(most_added(rows, "peak_bytes") / 2**20)
    return (
        f"{table(['Kernel', *CLASSIC_COLUMNS.values(), '`parallel`'], body)}\n\n"
        f"The plugin adds at most {seconds} s to one of these builds, and {mebibytes} MiB to a run."
    )


def two_columns(rows: list[Row]) -> str:
    entries = [[f"`{row['program']}`", cell(row, PLUGIN)] for row in rows]
    half = math.ceil(len(entries) / 2)
    pairs = zip_longest(entries[:half], entries[half:], fillvalue=["", ""])
    return table(["Kernel", "scoptile"] * 2, (left + right for left, right in pairs))


def with_mean(rows: list[Row]) -> str:
    return f"{two_columns(rows)}\n\nThe geometric mean is {mean(rows, PLUGIN)}."


def product_sizes(results: Results) -> str:
    body = []
    for row in results.rows:
        if row["program"] == "gemm.c" and (row["size"] or 0) >= LEAST_SIDE:
            theirs, ours = speed_up(row, OPENBLAS), speed_up(row, PLUGIN)
            if fault := build(row, OPENBLAS)["fault"]:
                raise UnusableResults(f"{OPENBLAS} fails on gemm.c: {fault}")
            body.append([str(row["size"]), f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.0%}"])
    if not body:
        raise UnusableResults("there is no sweep of benches/gemm.c")
    return table(["Side of the product", "OpenBLAS", "scoptile", "Share"], body)


WRITERS: dict[str, Callable[[Results], str]] = {
    "machine": lambda results: f"The kernels were measured on {results.machine}.",
    "headline": headline,
    "classic": classic,
    "everyday": lambda results: with_mean(results.suite("everyday")),
    "varied": lambda results: with_mean(results.suite("varied")),
    "neutral": lambda results: two_columns(results.suite("neutral")),
    "sizes": product_sizes,
}


def rewritten(page: Path, results: Results) -> str:
    def fill(region: re.Match[str]) -> str:
        start, name, end = region.groups()
        if name not in WRITERS:
            sys.exit(f"{page}: no table is called '{name}'")
        return f"{start}\n{WRITERS[name](results)}\n\n{end}"

    text = page.read_text()
    filled, count = REGION.subn(fill, text)
    if not count or count != text.count("<!-- results:"):
        sys.exit(f"{page}: the markers around a table are missing or damaged")
    return filled


def save(results: Results) -> None:
    """Writes a line for each row, so that a diff shows which programs changed."""
    rows = ",\n".join(json.dumps(row) for row in results.rows)
    RESULTS.write_text(f'{{"machine": {json.dumps(results.machine)}, "rows": [\n{rows}\n]}}\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only fail if a table is out of date")
    mode.add_argument(
        "--record",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="first replace the results with these files of `scoptile bench --json`",
    )
    parser.add_argument("--machine", help="with --record, ends 'The kernels were measured on'")
    arguments = parser.parse_args()
    if bool(arguments.record) != bool(arguments.machine):
        parser.error("--record and --machine go together")
    try:
        if arguments.record:
            rows = [row for file in arguments.record for row in json.loads(file.read_bytes())]
            results = Results(arguments.machine, rows)
        else:
            results = Results(**json.loads(RESULTS.read_bytes()))
        pages = {page: rewritten(page, results) for page in PAGES}
    except (OSError, json.JSONDecodeError, UnusableResults) as error:
        sys.exit(f"cannot make the tables: {error}")
    stale = [page for page, text in pages.items() if text != page.read_text()]
    if arguments.check and stale:
        names = ", ".join(str(page.relative_to(ROOT)) for page in stale)
        sys.exit(f"out of date: {names}; run benches/tables.py")
    if arguments.record:
        save(results)
    for page in stale:
        page.write_text(pages[page])


if __name__ == "__main__":
    main()
