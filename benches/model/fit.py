#!/usr/bin/env python3
"""Fits the cost model's weights to timings, and writes them to src/optimize/model/weights.json.

    fit.py NAME --measure '-O3 -march=znver4'   time this machine, store the timings, and fit
    fit.py NAME                                 fit again, after a change to the features
    fit.py --check                              test the built-in weights against all stored timings

Timings are stored with their schedules, and features are counted afresh by the plugin.
"""

import argparse
import json
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path

import numpy as np
from families import all_nests
from measure import measure
from numpy.typing import NDArray
from plugin import Compiler, Json
from scipy.optimize import least_squares
from scipy.sparse import csr_array

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WEIGHTS = ROOT / "src/optimize/model/weights.json"
Array = NDArray[np.float64]

# Two builds of the same source must agree this well, or the machine was busy.
MOST_NOISE = 1.35
# A predicted gain that is not there counts this much more than a missed one.
FALSE_GAIN = 1.3
# How much absolute times count beside speed-ups, and how hard a weight is pulled towards its prior.
ABSOLUTE, PULL = 0.4, 1.0
# Vendors document throughputs and latencies. Those hold harder, or a busy sibling thread would bend them.
DOCUMENTED_PULL = 12.0
FOLDS = 4
# What --check allows: the chosen schedule's time over the best one's, and the share of clear losses.
MOST_REGRET, MOST_FALSE_GAINS = 1.2, 0.04


@dataclass
class Samples:
    """One row for each timed version. The source's row comes first in its group."""

    names: list[str]
    # For each resource, a bit for each feature that belongs to it.
    resources: dict[str, Array]
    # The counts of each loop of each row, and the sum that takes loops to rows.
    loops: Array
    rows: csr_array
    nanoseconds: Array
    built_in: Array
    source_row: NDArray[np.int64]
    family: NDArray[np.str_]
    label: list[str]

    def cycles(self, weights: Array, unhidden: float) -> Array:
        """As `Weights::cycles` in src/optimize/model/weights.rs."""
        prices = np.array(list(self.resources.values())) * weights
        load = dict(zip(self.resources, prices @ self.loops.T, strict=True))
        serial, memory = load.pop("serial"), load.pop("memory")
        fourth_powers = sum(np.square(np.square(cycles)) for cycles in load.values())
        computing = self.rows @ (np.sqrt(np.sqrt(fourth_powers)) + serial)
        waiting = self.rows @ memory
        total: Array = np.maximum(computing, waiting) + unhidden * np.minimum(computing, waiting)
        return np.maximum(total, 1.0)

    def gains(self, times: Array) -> Array:
        gains: Array = np.log(times[self.source_row] / times)
        return gains


def collect(compiler: Compiler, timings: list[Json]) -> tuple[Samples, Json]:
    nests = {nest.name: nest for nest in all_nests()}

    def describe(timing: Json) -> Json:
        answer = compiler.describe(nests[timing["nest"]], timing["workloads"], timing["schedules"])
        return answer or sys.exit(f"{timing['nest']}: the stored schedules no longer apply")

    with ThreadPoolExecutor(cpu_count()) as pool:
        answers = list(pool.map(describe, timings))
    names = list(answers[0]["resources"])
    loops, owners, rows = (
        list[list[float]](),
        list[int](),
        list[tuple[float, float, int, str, str]](),
    )
    for timing, answer in zip(timings, answers, strict=True):
        for workload, (plain, control, *others), counted in zip(
            timing["workloads"], timing["nanoseconds"], answer["features"], strict=True
        ):
            if max(plain, control) > MOST_NOISE * min(plain, control):
                continue
            source = len(rows)
            for rank, (time, version) in enumerate(
                zip([min(plain, control), *others], counted, strict=True)
            ):
                loops += [[counts.get(name, 0.0) for name in names] for counts in version["loops"]]
                owners += [len(rows)] * len(version["loops"])
                label = f"{timing['nest']} {workload} {['source', *answer['printed']][rank]}"
                rows.append((time, version["cycles"], source, nests[timing["nest"]].family, label))
    kinds = np.array(list(answers[0]["resources"].values()))
    times, built_in, sources, families, labels = zip(*rows, strict=True)
    samples = Samples(
        names=names,
        resources={str(kind): (kinds == kind).astype(float) for kind in np.unique(kinds)},
        loops=np.array(loops),
        rows=csr_array((np.ones(len(owners)), (owners, range(len(owners))))),
        nanoseconds=np.array(times),
        built_in=np.array(built_in),
        source_row=np.array(sources),
        family=np.array(families),
        label=list(labels),
    )
    return samples, answers[0]


def fit(samples: Samples, prior: Json, used: NDArray[np.bool_]) -> tuple[Array, float]:
    start = np.log([*(prior["cycles"][name] for name in samples.names), prior["unhidden"]])
    pull = np.where(np.isin([*samples.names, ""], prior["documented"]), DOCUMENTED_PULL, PULL)
    measured = samples.gains(samples.nanoseconds)
    versions = used & (samples.source_row != np.arange(len(measured)))
    # It matters little by how much a version loses that is far behind the best.
    best = np.full(len(measured), -np.inf)
    np.maximum.at(best, samples.source_row, measured)
    relevance = np.exp(np.maximum(measured - best[samples.source_row], -2) / 2)
    # Errors far out come from what the model does not count at all, and must not bend the rest.
    scale = 0.25

    def softened(errors: Array) -> Array:
        soft: Array = np.sign(errors) * scale * np.sqrt(2 * (np.hypot(1, errors / scale) - 1))
        return soft

    def errors(logs: Array) -> Array:
        cycles = samples.cycles(np.exp(logs[:-1]), min(float(np.exp(logs[-1])), 1.0))
        relative = (samples.gains(cycles) - measured)[versions]
        absolute = np.log(cycles / samples.nanoseconds)[used]
        return np.concatenate(
            [
                softened(relative) * np.where(relative > 0, FALSE_GAIN, 1.0) * relevance[versions],
                ABSOLUTE * softened(absolute - absolute.mean()),
                pull * (logs - start),
            ]
        )

    found = np.exp(least_squares(errors, start, max_nfev=12).x)
    return found[:-1], min(float(found[-1]), 1.0)


def judge(samples: Samples, cycles: Array) -> tuple[float, float, float]:
    """The chosen version's time over the best one's, the typical error, and the share of false gains."""
    predicted, measured = samples.gains(cycles), samples.gains(samples.nanoseconds)
    groups = [np.flatnonzero(samples.source_row == row) for row in np.unique(samples.source_row)]
    chosen = np.array([group[np.argmax(predicted[group])] for group in groups])
    regret = np.mean([measured[group].max() for group in groups] - measured[chosen])
    # For a normal distribution, this is the standard deviation.
    errors = np.abs(predicted - measured)[samples.source_row != np.arange(len(cycles))]
    error = float(np.quantile(errors, 0.683))
    is_false = (predicted[chosen] > 0.8 * error) & (measured[chosen] < np.log(0.9))
    return float(np.exp(regret)), error, float(is_false.mean())


def held_out(samples: Samples, prior: Json) -> Array:
    """Each row's cycles under weights that were fitted without its family."""
    cycles = np.zeros(len(samples.family))
    for fold in range(FOLDS):
        unseen = np.isin(samples.family, np.unique(samples.family)[fold::FOLDS])
        cycles[unseen] = samples.cycles(*fit(samples, prior, ~unseen))[unseen]
    return cycles


def report(title: str, samples: Samples, cycles: Array) -> bool:
    regret, error, false_gains = judge(samples, cycles)
    print(
        f"{title}: chosen over best {regret:.3f}, error {error:.3f}, false gains {false_gains:.1%}"
    )
    return regret <= MOST_REGRET and false_gains <= MOST_FALSE_GAINS


def show_worst(samples: Samples, cycles: Array, count: int) -> None:
    predicted, measured = samples.gains(cycles), samples.gains(samples.nanoseconds)
    for row in np.argsort(-np.abs(predicted - measured))[:count]:
        print(
            f"{np.exp(predicted[row]):6.2f} for {np.exp(measured[row]):6.2f}: {samples.label[row]}"
        )


def refit(name: str, samples: Samples, machine: Json, worst: int) -> None:
    prior = json.loads((HERE / "prior.json").read_text())
    unseen = held_out(samples, prior)
    report(f"{name}, families held out", samples, unseen)
    weights, unhidden = fit(samples, prior, np.full(len(unseen), True))
    show_worst(samples, samples.cycles(weights, unhidden), worst)
    entry = {"name": name, "cpu": machine["cpu"], "vector_bits": machine["vector_bits"]}
    entry |= {"error": round(judge(samples, unseen)[1], 3), "unhidden": round(unhidden, 3)}
    entry["cycles"] = {
        key: float(f"{value:.3g}") for key, value in zip(samples.names, weights, strict=True)
    }
    others = [known for known in json.loads(WEIGHTS.read_text()) if known["name"] != name]
    WEIGHTS.write_text(
        json.dumps(sorted([*others, entry], key=lambda known: known["name"]), indent=1) + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all that are stored")
    parser.add_argument("--measure", metavar="FLAGS", help="name the CPU, so that others can refit")
    parser.add_argument("--check", action="store_true")
    parser.add_argument(
        "--worst", type=int, default=0, metavar="N", help="list the N worst predictions"
    )
    parser.add_argument("--plugin", type=Path, default=ROOT / "target/release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    arguments = parser.parse_args()
    if arguments.measure and len(arguments.names) != 1:
        parser.error("--measure needs one NAME")
    failed = []
    for name in arguments.names or sorted(path.stem for path in (HERE / "timings").glob("*.jsonl")):
        path = HERE / "timings" / f"{name}.jsonl"
        with tempfile.TemporaryDirectory() as folder:
            if arguments.measure:
                flags = shlex.split(arguments.measure)
                timings = measure(
                    Compiler(arguments.clang, arguments.plugin.resolve(), flags, Path(folder))
                )
                lines = (json.dumps(line, separators=(",", ":")) for line in [flags, *timings])
                path.write_text("".join(f"{line}\n" for line in lines))
            if not path.exists():
                parser.error(f"there are no timings called '{name}'; make them with --measure")
            flags, *timings = map(json.loads, path.read_text().splitlines())
            compiler = Compiler(arguments.clang, arguments.plugin.resolve(), flags, Path(folder))
            samples, machine = collect(compiler, timings)
        if not arguments.check:
            refit(name, samples, machine, arguments.worst)
        elif not report(name, samples, samples.built_in):
            failed.append(name)
    if failed:
        sys.exit(f"the model ranks badly on: {', '.join(failed)}")


if __name__ == "__main__":
    main()
