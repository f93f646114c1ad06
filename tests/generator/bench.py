"""Judges the plugin's build of some kernels, and reduces those that show a fault."""

import re
import shlex
import subprocess
from collections import Counter

from builder import Builder, Done
from tree import Kernel

REFERENCE_FAILED = 3
# Words in the plugin's remarks, for counting what the kernels reach.
FEATURES = ["jammed", "vectorised", "packed", "skewed", "tiled", "fused", "threads"]
# In the order of the driver's bits.
EXCEPTIONS = ["invalid", "divide-by-zero", "overflow"]
# LLVM hoists an operation past its condition, and its back end may or may not sink it again.
NO_SINKING = ["-mllvm", "-disable-machine-sink", "-mllvm", "-disable-cgp-select2branch"]


def cases(ran: Done) -> list[tuple[str, str, int, int]]:
    """Each has its sizes, its hash, the exceptions that it raised and those of the reference."""
    found = re.findall(r"^(n=.*)\n= (\w+) (\d) (\d)$", ran.stdout, re.MULTILINE)
    return [(sizes, hashed, int(own), int(source)) for sizes, hashed, own, source in found]


def failure(ran: Done) -> str | None:
    if ran.returncode == REFERENCE_FAILED:
        return "reference failed: it left its arrays"
    if not ran.returncode:
        return None
    last_case = re.findall("^n=.*", ran.stdout, re.MULTILINE)[-1:]
    kind = "wrong result" if ran.returncode == 1 else "crash"
    return f"{kind}: status {ran.returncode} with {last_case}"


def difference(plain: Done, subject: Done, traps: bool) -> str | None:
    pairs = list(zip(cases(plain), cases(subject), strict=True))
    for (sizes, _, allowed, in_source), (_, _, raised, _) in pairs:
        if traps and (extra := raised & ~allowed & ~in_source):
            names = [name for bit, name in enumerate(EXCEPTIONS) if extra >> bit & 1]
            return f"new exception: {', '.join(names)} with {sizes}"
    for (sizes, expected, _, _), (_, actual, _, _) in pairs:
        if expected != actual:
            return f"other bits: with {sizes}"
    return None


class Bench:
    def __init__(self, builder: Builder) -> None:
        self.builder, self.arguments = builder, builder.arguments
        self.counts: Counter[str] = Counter()
        self.loaded: list[Kernel] = []
        self.plain_runs: list[Done] = []

    def load(self, kernels: list[Kernel]) -> None:
        """Raises `CalledProcessError` if the kernels do not build without the plugin."""
        if kernels == self.loaded:
            return
        self.loaded = []
        self.builder.prepare(kernels)
        if self.arguments.reference == "plain":
            self.plain_runs = self.run_plainly(kernels)
        self.loaded = kernels

    def run_plainly(self, kernels: list[Kernel]) -> list[Done]:
        self.builder.build(None, []).check_returncode()
        return [self.builder.execute(*each) for each in enumerate(kernels)]

    def fails_plainly(self, kernel: Kernel) -> bool:
        """LLVM alone may fuse a multiply and an add at one level and not at another."""
        self.load([kernel])
        return bool(self.run_plainly([kernel])[0].returncode)

    def raises_plainly(self, kernel: Kernel, traced: bool) -> bool:
        """Whether LLVM alone hoists all that raises the new exceptions."""
        self.load([kernel])
        runs = []
        with_plugin = self.builder.setting.options + ";trace" * traced
        for options, flags in [(None, NO_SINKING), (with_plugin, [])]:
            self.builder.build(options, flags).check_returncode()
            runs.append(self.builder.execute(0, kernel))
        is_new_alone = difference(self.plain_runs[0], runs[1], traps=True)
        return bool(is_new_alone) and not difference(runs[0], runs[1], traps=True)

    def faults(self, kernels: list[Kernel], traced: bool) -> dict[Kernel, str]:
        """Each fault starts with its kind and a colon. Only a traced build is counted."""
        self.load(kernels)
        options = (
            None if self.arguments.control else self.builder.setting.options + ";trace" * traced
        )
        built = self.builder.build(options, shlex.split(self.arguments.subject_flags))
        if built.returncode and len(kernels) > 1:
            alone = (self.faults([each], traced) for each in kernels)
            return {kernel: why for found in alone for kernel, why in found.items()}
        if built.returncode:
            return {kernels[0]: f"compiler failed: {built.stderr[-2000:]}"}
        found = {}
        for position, kernel in enumerate(kernels):
            remarks = re.findall(rf"k{kernel.seed}(?!\d).*?: (loop nest .*)", built.stderr)
            log = "\n".join(remarks)
            ran = self.builder.execute(position, kernel)
            if traced:
                self.count(log, ran)
            why = failure(ran)
            if self.arguments.reference == "plain":
                plain = self.plain_runs[position]
                if plain_failure := failure(plain):
                    why = f"plain build failed: {plain_failure}"
                why = why or difference(plain, ran, self.arguments.traps)
            if why:
                found[kernel] = f"{why}\n{log}"
            elif internal := re.search(r".*\[(Bug|Isl)\]", log):
                found[kernel] = f"internal error: {internal[0]}"
        return found

    def count(self, log: str, ran: Done) -> None:
        steps = " ".join(re.findall("loop nest transformed: (.*)", log))
        fast = bool(re.search(": fast [1-9]", ran.stderr))
        self.counts.update({"transformed": int(bool(steps)), "ran fast": int(fast)})
        self.counts.update(word for word in FEATURES if fast and word in steps)
        self.counts.update(
            f"[{kind}]" for kind in set(re.findall(r"\[(\w+)\]$", log, re.MULTILINE))
        )
        if self.arguments.traps and any(in_source for *_, in_source in cases(ran)):
            self.counts["raise an exception in the source"] += 1

    def fault_like(self, fault: str, kernel: Kernel, traced: bool) -> str | None:
        try:
            own = self.faults([kernel], traced).get(kernel, "")
        except subprocess.CalledProcessError:
            return None
        return own if own.partition(":")[0] == fault.partition(":")[0] else None

    def reduce(self, kernel: Kernel, fault: str, traced: bool) -> tuple[Kernel, str]:
        # What could not be deleted once seldom can be later, so the search does not start again.
        at = 0
        while at < len(trials := list(kernel.simpler())):
            if own := self.fault_like(fault, trials[at], traced):
                kernel, fault = trials[at], own
            else:
                at += 1
        return kernel, fault
