"""The remedy that is a repaired copy of a wheel."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from coimport.engine.diagnosis import Diagnosis
from coimport.errors import CoimportError, IncompleteError
from coimport.fixes.folder import WHEELS, FixFolder
from coimport.fixes.old_names import require_unused
from coimport.fixes.repair import Repair
from coimport.isolation.repacking import repack_installed
from coimport.isolation.rewriting import Rewrite
from coimport.model.results import Remedy
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.frames import culprit_at
from coimport.support import progress
from coimport.support.shell import shell_line
from coimport.support.words import some


def write_wheels(repair: Repair, folder: FixFolder) -> Iterator[Remedy]:
    progress.announce("trying repaired wheels")
    refusals: list[str] = []
    chosen = repair.trial.choose(lambda error: _rewrites(error, repair, refusals))
    if not chosen.experiment:
        chosen = replace(chosen, refusals=(*chosen.refusals, *refusals))
        yield chosen.left_out(WHEELS, "coimport cannot fix this by changing a binary")
        return
    rewrite = Rewrite(dict(chosen.experiment.files), chosen.experiment.removed)
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        try:
            wheels = [_repacked(name, rewrite, repair, Path(scratch)) for name in _owners(rewrite, repair)]
            for wheel in wheels:
                file = folder.add_wheel(wheel)
                install = shell_line(["pip", "install", "--no-deps", str(folder.path / file)])
                yield Remedy(file, True, f"a repaired copy: `{install}`{chosen.caveat}")
        except IncompleteError as error:
            yield Remedy(WHEELS, False, error.message)


def _rewrites(error: Diagnosis, repair: Repair, refusals: list[str]) -> Iterator[Experiment]:
    """Make the cause's repairs one at a time. Why one cannot be made is added to `refusals`."""
    cause, cure = error.proof.cause, error.proof.cure
    if not cause:
        return
    for make in cause.repairs:
        try:
            rewrite = make()
            require_unused(rewrite, error.failure.case)
        except CoimportError as refusal:
            refusals.append(refusal.message)
            continue
        title = f"with {some(_owners(rewrite, repair))} repaired"
        yield Experiment(title, files=tuple(rewrite.files.items()), removed=rewrite.removed)
    if not cause.repairs and cure and cure.scenario.experiment and cure.scenario.experiment.files:
        yield cure.scenario.experiment


def _owners(rewrite: Rewrite, repair: Repair) -> list[str]:
    names = {culprit_at(path, repair.inventory).distribution for path in (*rewrite.files, *rewrite.removed)}
    return sorted(names & repair.distributions.keys())


def _repacked(name: str, rewrite: Rewrite, repair: Repair, out: Path) -> Path:
    info = repair.info_folder(name)
    site = info.parent if info else repair.prober.environment.site_dirs[0]
    return repack_installed(site, repair.distributions[name], rewrite, out)
