#!/usr/bin/env python3
"""Draws the speed-ups in the file that `scoptile bench --sweep SIZES --json FILE` writes."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot

# For each program and variant, the speed-up at each size.
Curves = dict[str, dict[str, dict[int, float]]]


def read_curves(figures: Path) -> Curves:
    curves: Curves = defaultdict(lambda: defaultdict(dict))
    for row in json.loads(figures.read_bytes()):
        for build in row["variants"]:
            if build and build["seconds"] and row["size"]:
                speed_up = row["plain"]["seconds"] / build["seconds"]
                curves[Path(row["program"]).name][build["variant"]][row["size"]] = speed_up
    return curves


def draw(curves: Curves, picture: Path) -> None:
    names = sorted({name for variants in curves.values() for name in variants})
    figure = pyplot.figure(figsize=(3 * len(curves), 3.5), layout="constrained")
    legend = {}
    for place, (program, variants) in enumerate(curves.items(), start=1):
        axes = figure.add_subplot(1, len(curves), place, title=program, xlabel="side")
        axes.axhline(1, color="grey", linewidth=0.5)
        for name, points in variants.items():
            sizes, speed_ups = zip(*sorted(points.items()), strict=True)
            (legend[name],) = axes.loglog(sizes, speed_ups, f"C{names.index(name)}.-", base=2)
        # A curve that stays near 1 would otherwise show its noise at full height.
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, 0.5), max(high, 2))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
    figure.supylabel("speed-up over plain -O3", fontsize="medium")
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend))
    figure.savefig(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path, help="a .png or .svg file")
    arguments = parser.parse_args()
    curves = read_curves(arguments.figures)
    if not curves:
        parser.error(f"{arguments.figures} holds no timed sweep")
    draw(curves, arguments.picture)


if __name__ == "__main__":
    main()
