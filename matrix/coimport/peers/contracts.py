"""The scenarios that try a contract, and what each one's process says about the promise."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.results import Promise
from coimport.model.scenarios import Ending, Exercise, Scenario
from coimport.peers.profiles import Duty
from coimport.support.syntax import parse_literal

_DETAIL_COLUMNS = 300
_LISTING = "coimport_note('parts', ascii([str(part) for part in parts()]))"
_CHECKING = """
coimport_note('began', '')
coimport_outcome, coimport_detail = check({part!a})
coimport_note('detail', coimport_detail)
coimport_note('outcome', coimport_outcome)
"""


@dataclass(frozen=True)
class Outcome:
    promise: Promise
    detail: str
    is_gap: bool = False  # the script itself failed, as opposed to finding that it cannot run here


def listing_scenario(duty: Duty, models: Mapping[str, object]) -> Scenario:
    return _scenario(duty, models, _LISTING)


def checking_scenario(duty: Duty, models: Mapping[str, object], part: str) -> Scenario:
    return _scenario(duty, models, _CHECKING.format(part=part))


def _scenario(duty: Duty, models: Mapping[str, object], last_step: str) -> Scenario:
    """Ends abruptly, because a peer's faults at exit belong to other rules."""
    source = f"coimport_models = {dict(models)!a}; " + duty.module.bound(f"{duty.contract.script}\n{last_step}\n")
    return Scenario((duty.module.name,), (Exercise(duty.module.name, source),), Ending.ABRUPT)


def parts_of(listing: Attempt) -> list[str] | None:
    if listing.status is not Status.PASS or "parts" not in listing.notes:
        return None
    return list(dict.fromkeys(parse_literal(listing.notes["parts"])))


def outcome_of(attempt: Attempt) -> Outcome:
    died = attempt.status in (Status.CRASH, Status.HANG, Status.EARLY_EXIT)
    if died and attempt.phase is Phase.EXERCISE and "began" in attempt.notes:
        return Outcome(Promise.BROKEN, attempt.detail)
    if attempt.status is not Status.PASS:
        return Outcome(Promise.NOT_RUN, attempt.detail or str(attempt.status), is_gap=True)
    if (said := attempt.notes.get("outcome")) not in list(Promise):
        return Outcome(Promise.NOT_RUN, f"check() returned {said!r}, not 'kept', 'broken' or 'not run'", is_gap=True)
    return Outcome(Promise(attempt.notes["outcome"]), textwrap.shorten(attempt.notes["detail"], _DETAIL_COLUMNS))
