"""Plain Python scripts that do what a failing scenario did."""

import json
import re
from pathlib import Path

from coimport.model.attempts import Phase
from coimport.model.scenarios import Exercise
from coimport.probe.instruments import translators
from coimport.rules.evidence.case import Case

_ASK_TRANSLATOR = Path(__file__).with_name("standalone") / "ask_translator.py"


def scripts_for(case: Case, program: str) -> list[str]:
    """List the scripts that may show the failure, the one that tells least of the user first.

    `program` is the user's own, if it is short.
    """
    scenario, attempt = case.scenario, case.attempt
    modules = list(scenario.order)
    if scenario.command:
        modules += attempt.imports
    imports = "\n".join(f"import {module}" for module in dict.fromkeys(modules))
    if scenario.command:
        if attempt.phase is not Phase.IMPORT:
            imports += "\n# Then make the call that the Python stack shows."
        return [imports, program] if program else [imports]
    if (live := translators.INSTRUMENT.reading(attempt)) and live.wrong:
        wrong = live.wrong[0]
        function = _ASK_TRANSLATOR.read_text("utf-8").partition("\n\n")[2]
        arguments = (wrong.internals_id, wrong.library.rpartition("/")[2], wrong.thrown)
        call = f"ask_translators({', '.join(map(json.dumps, arguments))}, {wrong.expected})"
        return [f"{imports}\n{function}\n\n{call}"]
    return ["\n".join([imports, *map(_as_plain_code, scenario.exercises)])]


def _as_plain_code(exercise: Exercise) -> str:
    """Add what the probe does for an exercise: it binds `coimport_note`, and calls tests that are only defined."""
    lines = [exercise.source.strip()]
    if "coimport_note" in exercise.source:
        lines.insert(0, "coimport_note = print")
    for test in re.findall(r"^def (test\w*)\(\)", exercise.source, re.MULTILINE):
        if exercise.source.count(f"{test}(") == 1:
            lines.append(f"{test}()")
    return "\n".join(lines)
