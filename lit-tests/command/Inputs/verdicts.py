"""verdicts.py SCOPTILE FILE...: holds what `explain` shows against the text of each program."""

import re
import subprocess
import sys
from pathlib import Path

LOOP = re.compile(r"\b(for|while|do|loop)\b")
MACRO = re.compile(r"^#define (\w+)(?:.*\\\n)*.*", re.MULTILINE)
# Iterators and filled arrays in Rust, and array assignments in Fortran.
HIDDEN_LOOP = {".rs": re.compile(r"\.iter(_mut)?\(\)|; \w+\]"), ".f90": re.compile("=")}


def with_macros_as_loops(text: str) -> str:
    """Blanks each macro that holds a loop, and writes `for` in place of its uses."""
    while macro := next((each for each in MACRO.finditer(text) if LOOP.search(each[0])), None):
        text = text.replace(macro[0], "\n" * macro[0].count("\n"))
        text = re.sub(rf"\b{macro[1]}\b", "for", text)
    return text


def outermost_loops(lines: list[str]) -> set[int]:
    """The lines that start a loop inside no other, going by indentation.

    A static helper's loops are left out, since they may be inner loops of its caller's nest.
    """
    found = set()
    open_at = None
    in_helper = False
    for number, line in enumerate(lines, 1):
        in_helper = line.startswith("static") if line[:1].isalpha() else in_helper
        indent = len(line) - len(line.lstrip())
        if open_at is not None and indent and indent <= open_at or line.startswith("}"):
            open_at = None
        if open_at is None and not in_helper and LOOP.match(line.lstrip()):
            found.add(number)
            open_at = indent
    return found


def faults(scoptile: str, path: Path) -> list[str]:
    text = path.read_text()
    lines = with_macros_as_loops(text).splitlines()
    words = set(re.findall(r"\w+", text + (path.parent.parent / "harness.h").read_text()))
    shown = subprocess.check_output([scoptile, "explain", path.name], cwd=path.parent, text=True)
    unexplained = outermost_loops(lines)
    found = []
    for verdict in shown.split("\n\n")[:-1]:
        place = re.search(r"--> (.*?):(\d+)", verdict)
        if place and place[1].endswith("/harness.rs"):
            continue
        if not place or place[1] != path.name:
            found.append(f"a verdict outside the file:\n{verdict}")
            continue
        unexplained.discard(int(place[2]))
        line = lines[int(place[2]) - 1]
        if not LOOP.search(line) and not HIDDEN_LOOP.get(path.suffix, LOOP).search(line):
            found.append(f"a verdict on a line with no loop:\n{verdict}")
        said = re.sub(r"= help: .*", "", verdict)
        for name in re.findall(r"`([^`]*)`", said):
            last = re.split(r"::|\.", re.split(r"[(<]", name.replace("(anonymous ", ""))[0])[-1]
            if last not in words or last.isdigit():
                found.append(f"`{name}` is not a name of the source:\n{verdict}")
        if re.search(r"unsupported|isl reported|internal error|%\w", re.sub(r"\d+ \|.*", "", said)):
            found.append(f"a verdict that tells the user nothing:\n{verdict}")
    return found + [f"no verdict on line {number}" for number in sorted(unexplained)]


def main() -> None:
    scoptile, *files = sys.argv[1:]
    found = [f"{file}: {fault}" for file in files for fault in faults(scoptile, Path(file))]
    sys.exit("\n".join(found) or None)


main()
