#!/usr/bin/env python3
"""Tests the cost model with no timing: its counts against code that runs, and its baseline against LLVM."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from os import cpu_count
from pathlib import Path

from families import Nest, all_nests
from plugin import Compiler, Json

HERE = Path(__file__).resolve().parent
# The nests whose accesses are counted, at a side that is a multiple of every block.
COUNTED, SIDE = ("product-ijp-nn", "product-jpi-tn", "matvec-2"), 96
# The model leaves out the guard's accesses and what the back end will add, such as spills.
MOST_COUNT_ERROR = 1.25
LEAST_AGREEMENT = 0.85
# This counts every access of up to 16 bytes, so the vectors must be those of SSE2.
COVERAGE = ["-fsanitize-coverage=trace-pc,trace-loads,trace-stores", "-fno-sanitize-link-runtime"]


def total(version: Json, *features: str) -> float:
    return float(sum(counts.get(name, 0) for counts in version["loops"] for name in features))


def miscounted(compiler: Compiler, nest: Nest) -> list[str]:
    """The schedules whose code makes clearly more or fewer accesses than their features say."""
    answer = compiler.describe(nest, [dict.fromkeys("nmk", SIDE)], None)
    if not answer or not answer["schedules"]:
        return [f"{nest.name} has no schedule"]
    found, counting = [], replace(compiler, flags=compiler.flags + COVERAGE)
    versions = zip(answer["schedules"], answer["printed"], answer["features"][0][1:], strict=True)
    for schedule, printed, version in list(versions)[:3]:
        library, _ = counting.compile(
            nest, "counted", {"workloads": [], "schedules": [schedule], "build": 0}
        )
        program = library.with_suffix("")
        subprocess.run([compiler.clang, HERE / "count.c", library, "-o", program], check=True)
        made = sum(map(int, subprocess.check_output([program, str(SIDE)]).split()))
        predicted = total(version, "scalar_load", "vector_load", "scalar_store", "vector_store")
        predicted += 2 * total(version, "promoted_register", "pack_instruction")
        print(f"{nest.name}: {made} accesses, predicted {predicted:.0f}, for {printed}")
        if max(made / predicted, predicted / made) > MOST_COUNT_ERROR:
            found.append(f"{nest.name} is miscounted under {printed}")
    return found


def agrees_with_llvm(compiler: Compiler, nest: Nest) -> bool:
    """Whether the model says that LLVM vectorises the source exactly if LLVM's remarks do."""
    answer = compiler.describe(nest, [dict.fromkeys("nmk", SIDE)], [])
    predicted = bool(answer and total(answer["features"][0][0], "vector_load"))
    command = [compiler.clang, *compiler.flags, "-fno-math-errno", "-Rpass=loop-vectorize"]
    # Otherwise LLVM also reports the vector loops that run only if rows have one element.
    command += ["-mllvm", "-enable-mem-access-versioning=false", "-xc", "-S", "-", "-o-"]
    remarks = subprocess.run(
        command, input=nest.source(), capture_output=True, text=True, check=True
    ).stderr
    if predicted != ("vectorized loop" in remarks):
        print(
            f"{nest.name}: the model says that LLVM {'does' if predicted else 'does not'} vectorise it"
        )
    return predicted == ("vectorized loop" in remarks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", type=Path, default=HERE / "../../target/release/libscoptile.so")
    parser.add_argument("--clang", default="clang-22")
    arguments, nests = parser.parse_args(), all_nests()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cpu_count()) as pool:
        sse2 = Compiler(
            arguments.clang, arguments.plugin.resolve(), ["-O2", "-march=x86-64"], Path(folder)
        )
        faults = [
            fault for nest in nests if nest.name in COUNTED for fault in miscounted(sse2, nest)
        ]
        avx2 = replace(sse2, flags=["-O3", "-march=x86-64-v3"])
        agreed = sum(pool.map(lambda nest: agrees_with_llvm(avx2, nest), nests))
    print(f"the baseline agrees with LLVM on {agreed} of {len(nests)} nests")
    if agreed < LEAST_AGREEMENT * len(nests):
        faults.append("the baseline disagrees with LLVM too often")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
