"""Applies scripts with opt, and runs the loops that it prints."""

import os
import re
import subprocess
from pathlib import Path

# A statement's name, with the values that it is called with.
Visit = tuple[str, tuple[int, ...]]

PRELUDE = """
int printf(const char *, ...);
static long min(long a, long b) { return a < b ? a : b; }
static long max(long a, long b) { return a > b ? a : b; }
static long floord(long a, long b) { return a / b - (a % b < 0); }
static void visit(const char *name, int count, const long *values) {
  printf("%s", name);
  for (int at = 1; at < count; at++) printf(" %ld", values[at]);
  printf("\\n");
}
#define VISIT(name, ...) \\
  visit(name, sizeof((long[]){0, __VA_ARGS__}) / sizeof(long), (long[]){0, __VA_ARGS__})
"""


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def ir(source: str, *flags: str) -> str:
    Path("nest.c").write_text(source)
    unoptimised = ["-O2", "-Xclang", "-disable-llvm-passes", "-g", "-fno-discard-value-names"]
    return output("clang", *unoptimised, *flags, "-S", "-emit-llvm", "nest.c", "-o", "-")


def opt(
    module: str, passes: str, script: str, options: str = ""
) -> subprocess.CompletedProcess[str]:
    Path("script.py").write_text(script)
    plugin = os.environ["PLUGIN_UNDER_TEST"]
    return subprocess.run(
        ["opt", "-load-pass-plugin", plugin, f"-passes={passes}", "-S"],
        input=module,
        env=os.environ | {"SCOPTILE_OPTIONS": f"script=script.py;{options}"},
        capture_output=True,
        text=True,
        check=False,
    )


def visits(nests: list[tuple[str, dict[str, int]]]) -> list[list[Visit]]:
    """Compiles and runs printed loops, each with values for its parameters.

    A statement of `print_code` is named after its source line.
    """
    body = ""
    for loops, sizes in nests:
        loops = re.sub(r"s\d+\((.*)\);  // line (\d+).*", r'VISIT("\2", \1);', loops)
        loops = re.sub(r"s\d+\S*\(.*\);  //.*", ";", loops)
        loops = re.sub(r"(Stmt_\w+)\((.*)\);", r'VISIT("\1", \2);', loops)
        values = "".join(f"long {name} = {value};" for name, value in sizes.items())
        loops = loops.replace("for (L", "for (long L")
        body += f'{{ {values}\n{loops}\nprintf("end\\n"); }}\n'
    program = f"{PRELUDE}int main(void) {{\n{body}}}\n"
    module = output("clang", "-w", "-xc", "-S", "-emit-llvm", "-", "-o", "-", text=program)
    runs = output("lli", "-O0", text=module).split("end\n")[:-1]
    rows = [[line.split() for line in run.splitlines()] for run in runs]
    return [[(name, tuple(map(int, values))) for name, *values in run] for run in rows]
