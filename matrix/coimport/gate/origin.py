"""Whether evidence comes from this source and this plan."""

from collections.abc import Iterator

from coimport.gate.objections import Objection, wrong
from coimport.model.results import Evidence, Source
from coimport.support.words import some


def origin_objections(
    evidence: Evidence, plan_digest: str, source: Source, edited: tuple[str, ...]
) -> Iterator[Objection]:
    """`edited` names this checkout's uncommitted files."""
    if evidence.plan_digest != plan_digest:
        message = "The evidence is from another plan than plan.json: its cells or its peers' versions differ."
        yield wrong("foreign-evidence", message, "lock one plan, and give it to every run with `--plan`")
    if evidence.source != source:
        today = "run again, or gate from the checkout that was tested"
        yield wrong("foreign-evidence", _source_difference(evidence.source, source, edited), today)


def _source_difference(tested: Source, here: Source, edited: tuple[str, ...]) -> str:
    if tested.commit and here.commit and tested.commit != here.commit:
        return f"The evidence is from another commit: {tested.commit[:12]} was tested, and this is {here.commit[:12]}."
    if tested.commit and not here.commit:
        return f"The evidence is from commit {tested.commit[:12]}, and git names no commit for this source."
    if here.commit and not tested.commit:
        return f"The evidence is from a source outside git, and this is commit {here.commit[:12]}."
    if tested.dirty and not here.dirty:
        return "The evidence is from a source with uncommitted changes, which this checkout does not have."
    return "The source has changed since it was tested." + (f" Uncommitted here: {some(edited, 5)}." if edited else "")
