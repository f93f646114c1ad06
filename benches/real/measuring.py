"""Runs the two builds of a workload in turn, and compares their bits and their times."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from building import Failure

MOST_SECONDS_OF_A_RUN = 600


@dataclass(frozen=True)
class Case:
    plain_seconds: float
    plugin_seconds: float
    same_bits: bool

    @property
    def speedup(self) -> float:
        return self.plain_seconds / self.plugin_seconds


def run_once(program: Path) -> dict[str, tuple[float, str]]:
    """The seconds and the hash of each case."""
    try:
        done = subprocess.run(
            [program], capture_output=True, text=True, timeout=MOST_SECONDS_OF_A_RUN, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{program} did not end within {error.timeout:.0f} s") from error
    if done.returncode or not done.stdout:
        raise Failure(f"{program} failed with status {done.returncode}\n{done.stderr[-1000:]}")
    lines = map(str.split, done.stdout.splitlines())
    return {name: (float(seconds), bits) for name, seconds, bits in lines}


def compare(plain: Path, plugin: Path, runs: int) -> dict[str, Case]:
    rounds = [(run_once(plain), run_once(plugin)) for _ in range(runs)]
    cases = {}
    for name in rounds[0][0]:
        before = [each[name] for each, _ in rounds]
        after = [each[name] for _, each in rounds]
        if len({bits for _, bits in before}) > 1:
            raise Failure(f"even without the plugin, `{plain} {name}` varies from run to run")
        same_bits = len({bits for _, bits in before + after}) == 1
        cases[name] = Case(min(before)[0], min(after)[0], same_bits)
    return cases
