"""The remedy that is a module to import first."""

import textwrap
from collections.abc import Iterator

from coimport.engine.diagnosis import Diagnosis
from coimport.fixes.folder import MODULE, FixFolder
from coimport.fixes.repair import Repair
from coimport.model.results import Remedy
from coimport.model.scenarios import Experiment
from coimport.support import progress


def write_module(repair: Repair, folder: FixFolder) -> Iterator[Remedy]:
    progress.announce(f"trying {MODULE}")
    chosen = repair.trial.choose(_hooks)
    if not chosen.experiment:
        yield chosen.left_out(MODULE, "coimport knows no workaround in Python for this")
        return
    file = folder.free_name(MODULE)
    statement = f"import {file.removesuffix('.py')}"
    about = ["", "It works around:"]
    about += dict.fromkeys(f"- {error.finding.rule}: {' and '.join(repair.parties(error))}" for error in chosen.cured)
    about += ["", f"The program then runs {chosen.experiment.title}."]
    folder.write_text(
        file, f". Put `{statement}` first in your program.\n{_comment(about)}\n{chosen.experiment.code}\n"
    )
    use = f"copy it beside your program and `{statement}` first, to run {chosen.experiment.title}"
    yield Remedy(file, True, use + chosen.caveat)


def _hooks(error: Diagnosis) -> list[Experiment]:
    cause, cure = error.proof.cause, error.proof.cure
    if not cause or not cure:
        return []
    experiments = cause.workarounds or dict.fromkeys([cure.scenario.experiment, *cause.experiments()])
    return [experiment for experiment in experiments if experiment and experiment.code and not experiment.files]


def _comment(paragraphs: list[str]) -> str:
    text = ""
    for paragraph in paragraphs:
        for line in textwrap.wrap(paragraph, 110, subsequent_indent="  ") or [""]:
            text += f"# {line}".rstrip() + "\n"
    return text
