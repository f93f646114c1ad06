"""schedules.py PROFILE SCHEDULE: prints the profile as if only that JSON had been timed, and had won."""

import json
import sys
from pathlib import Path

profile = json.loads(Path(sys.argv[1]).read_text())
for nest in profile["nests"]:
    for copy in nest["copies"]:
        copy["tuned"] = {"vector_bits": 128, "schedule": json.loads(sys.argv[2])}
        copy["tried"] = []
print(json.dumps(profile))
