"""manual.py PAGE: checks that each example of the manual gives the loops that it shows."""

import re
import sys
from pathlib import Path

from driving import ir, opt

HEAD = "int A[99][99], B[99][99], x[99], y[99];\nvoid f(int n) {\n"
EXAMPLE = re.compile(r"```c\n([^`]*)```\s*```python\n([^`]*)```\s*```c\n([^`]*)```")

examples = EXAMPLE.findall(Path(sys.argv[1]).read_text())
wrong = 0
for source, calls, shown in examples:
    result = opt(ir(HEAD + source + "}"), "scoptile", f"procedure('f')\n{calls}print_code()")
    loops = re.sub(r"  // line.*|, depth \d+", "", result.stderr.partition("\n")[2])
    if result.returncode != 0 or loops != shown:
        wrong += 1
        print(f"{calls}gives\n{result.stderr}")
print(f"{len(examples)} examples, {wrong} wrong")
sys.exit(wrong != 0 or not examples)
