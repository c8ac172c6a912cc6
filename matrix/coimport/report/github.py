"""Annotations, outputs and the job summary of a GitHub Actions step."""

import contextlib
import os

import github_action_utils as actions

from coimport.model.findings import Finding, Severity
from coimport.model.results import Result
from coimport.report.markdown import render_markdown
from coimport.report.text import inert, one_line
from coimport.report.wording.findings import advice_of, readable

_ANNOTATIONS = 10  # GitHub shows no more of each level in a step; the summary holds them all
_SUMMARY_BYTES = 1_000_000  # GitHub drops a summary above 1 MiB


def folded(title: str) -> contextlib.AbstractContextManager[object]:
    return actions.group(one_line(title))


def publish(result: Result) -> None:
    """Write the annotations, the step's outputs and the job summary."""
    errors = [_note(finding) for finding in result.findings if finding.severity is Severity.ERROR]
    warnings = [_note(finding) for finding in result.findings if finding.severity is Severity.WARNING]
    gaps = [(f"incomplete {gap.cell or ''}", f"{gap.message}\n{gap.hint}") for gap in result.incomplete]
    notices = [(result.command, note) for note in result.notes]
    for annotate, notes in ((actions.error, errors + gaps), (actions.warning, warnings), (actions.notice, notices)):
        for title, message in notes[:_ANNOTATIONS]:
            annotate(inert(message).strip(), title=one_line(f"coimport: {title}"))
    # A step inside a container may have the variables without the files. That must not change the verdict.
    with contextlib.suppress(OSError):
        if os.environ.get("GITHUB_OUTPUT"):
            actions.set_output("verdict", str(result.verdict))
            actions.set_output("partial", str(result.partial).lower())
            actions.set_output("errors", len(errors))
            actions.set_output("warnings", len(warnings))
    with contextlib.suppress(OSError):
        if os.environ.get("GITHUB_STEP_SUMMARY"):
            actions.append_job_summary(_summary(result))


def _note(finding: Finding) -> tuple[str, str]:
    """Give an annotation's title and text."""
    finding = readable(finding)
    lines = [finding.message]
    for observation in finding.observations:
        if observation.failed and observation.detail:
            lines.append(f"{observation.what}: {observation.detail}")
            break
    for culprit in finding.culprits:
        lines.append(f"{culprit.distribution}: {culprit.file}")
    for label, text in advice_of(finding):
        lines.append(f"{label.capitalize()}: {text}")
    lines.append(finding.reproduce)
    return finding.rule, "\n".join(filter(None, lines))


def _summary(result: Result) -> str:
    text = render_markdown(result)
    if len(text.encode()) > _SUMMARY_BYTES:
        text = render_markdown(result, brief=True)
    if len(text.encode()) > _SUMMARY_BYTES:
        whole_sections = text.encode()[:_SUMMARY_BYTES].rpartition(b"\n\n### ")[0].decode()
        text = f"{whole_sections or text.partition(chr(10))[0]}\n\nThe rest is too long for a summary. See the log.\n"
    return text
