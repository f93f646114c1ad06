#!/usr/bin/env -S python3 -S
"""Stands before a compiler: launcher.py COMPILER ARGUMENTS.

With REAL_LOG set, it compiles with the plugin and appends a line about that to the log. With
REAL_ROUNDS too, it compiles that often without and with, by turns, and logs the least times. With
REAL_PORTABLE set, it drops the flags that pick the machine's own CPU.
"""

import json
import os
import re
import resource
import subprocess
import sys

SECONDS = 900


def product(command: list[str]) -> str | None:
    """The file that the command writes code to."""

    def after(flag: str) -> str:
        return command[command.index(flag) + 1]

    if "--test" in command:
        suffix = next(word for word in command if word.startswith("extra-filename="))
        return f"{after('--out-dir')}/{after('--crate-name')}{suffix.partition('=')[2]}"
    if "-c" not in command:
        return None
    return after("-o") if "-o" in command else os.path.basename(command[-1]).split(".")[0] + ".o"


def measured(command: list[str], output: str) -> tuple[float, int, str]:
    """Seconds of CPU, bytes of code and the standard error. Exits if the compiler fails."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=SECONDS, check=False)
    seconds = spent() - before
    if done.returncode:
        sys.exit(done.stderr)
    sizes = subprocess.check_output(["size", "-G", output], text=True)
    return seconds, int(sizes.splitlines()[1].split()[0]), done.stderr


def main() -> None:
    command = sys.argv[1:]
    if "REAL_PORTABLE" in os.environ:
        command = [word for word in command if word not in ("-march=native", "-Ctarget-cpu=native")]
    output = product(command)
    if output is None or "REAL_LOG" not in os.environ:
        os.execvp(command[0], command)
    flag = "-Zllvm-plugins" if "--test" in command else "-fpass-plugin"
    # Unlike a remark flag or a report, the log makes the plugin look at no more than it would.
    os.environ["SCOPTILE_LOG"] = "debug"
    plain, optimised = [], []
    for _ in range(int(os.environ.get("REAL_ROUNDS", "1"))):
        if "REAL_ROUNDS" in os.environ:
            plain.append(measured(command, output))
        optimised.append(measured([*command, f"{flag}={os.environ['REAL_PLUGIN']}"], output))
    entry: dict[str, object] = {"output": output}
    if plain:
        entry["plain seconds"], entry["plain bytes"], _ = min(plain)
    entry["seconds"], entry["bytes"], log = min(optimised)
    entry["verdicts"] = re.findall(r"\] (\S+: loop nest .*)", log)
    with open(os.environ["REAL_LOG"], "a", encoding="utf-8") as file:
        print(json.dumps(entry), file=file)


if __name__ == "__main__":
    main()
