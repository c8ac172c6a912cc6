"""`python -m benchmarks [ROW]...` prints a Markdown table, and exits 1 if a target is missed."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import answering, checking, guarding, running, scanning, starting, watching

ROWS = {
    "scan": scanning.first_scan,
    "memory": scanning.large_library,
    "scale": scanning.many_wheels,
    "check": checking.healthy_check,
    "processes": checking.process_growth,
    "failure": checking.failing_check,
    "run": running.one_module,
    "wheels": running.one_wheel,
    "modules": running.many_modules,
    "why": watching.diagnosis_and_watching,
    "guard": guarding.guarded_scenario,
    "answer": answering.time_to_the_cause,
    "help": starting.start_up,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(ROWS):
        print(f"There is no row {min(unknown)}. The rows are {', '.join(ROWS)}.", file=sys.stderr)
        return 2
    # The yardsticks would compile every module on every run, and so flatter coimport, which caches bytecode anyway.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Work | Measured | Beside | Result | Target | Met |\n|---|---|---|---|---|---|")
    missed = False
    for name in names or ROWS:
        with tempfile.TemporaryDirectory(prefix="coimport-bench-") as scratch:
            for row in ROWS[name](Path(scratch)):
                print(row, flush=True)
                missed |= not row.met
    return int(missed)


sys.exit(main(sys.argv[1:]))
