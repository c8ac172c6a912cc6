"""`--fix DIR`: writes each remedy that is seen to pass."""

import contextlib
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coimport.commands.nearest_versions import nearest_working_pins
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.programs import imports_of
from coimport.engine.remedies import Chosen, Trial
from coimport.engine.runs import Runs
from coimport.errors import CoimportError, IncompleteError, UsageError
from coimport.install.environments import provide_site
from coimport.isolation.repacking import repack_installed
from coimport.isolation.rewriting import Rewrite
from coimport.model.binaries import Inventory
from coimport.model.results import Remedy, Result
from coimport.model.scenarios import Experiment, Phase
from coimport.probe.prober import Prober
from coimport.report.upstream import upstream_report
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.frames import culprit_at, distribution_of_module
from coimport.support import progress
from coimport.support.files import copy_file, write_text
from coimport.support.ownership import require_replaceable
from coimport.support.shell import shell_line
from coimport.support.words import some

_MARK = "Written by coimport"
_CONSTRAINTS, _MODULE, _WHEELS, _REPORT = "constraints.txt", "coimport_fix.py", "wheels/", "report.md"


@dataclass(frozen=True)
class Repair:
    """What the command that found the errors knows about them."""

    trial: Trial
    prober: Prober
    inventory: Inventory
    named: Sequence[str] = ()  # the distributions that the user asked about
    unmovable: frozenset[str] = frozenset()  # given as files
    passes_with: Callable[[Mapping[str, str]], bool | None] | None = None  # by default, in front of the environment
    index_options: Sequence[str] = ()
    ranges: Mapping[str, str] = field(default_factory=dict)  # specifiers that the user gave
    script: str = ""  # the program, if it is one short file

    def parties(self, error: Diagnosis) -> list[str]:
        """Likeliest to cure it first."""
        others = error.proof.cause.other_packages if error.proof.cause else ()
        ordered = (distribution_of_module(module, self.inventory) for module in error.finding.order or ())
        names = dict.fromkeys([*others, *(each.distribution for each in error.finding.culprits), *ordered])
        return [name for name in names if name in self.versions]

    @property
    def versions(self) -> dict[str, str]:
        return {each.name: each.version for each in self.inventory.distributions}


def claim(folder: Path) -> None:
    """Refuses early, before any time is spent."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--fix needs a folder, and {folder} is a file", "Give it the name of a new folder.")
    for name in (_CONSTRAINTS, _MODULE, _REPORT):
        require_replaceable(folder / name, "--fix", re.compile(rb"(# |<!-- )" + _MARK.encode()))


def with_fixes(result: Result, repair: Repair | None, folder: Path, otherwise: str = "no scenario failed") -> Result:
    claim(folder)
    for earlier in (
        *(folder / name for name in (_CONSTRAINTS, _MODULE, _REPORT)),
        *folder.glob("wheels/*[+.]coimport-*.whl"),
    ):
        earlier.unlink(missing_ok=True)  # it was not seen to cure what failed this time
    if repair is None or not repair.trial.errors:
        return replace(result, notes=(*result.notes, f"Nothing was written to {folder}: {otherwise}."))
    remedies = [*_module(repair, folder), *_wheels(repair, folder), _constraints(repair, folder)]
    reports = dict.fromkeys(_report(error, repair, result) for error in _distinct(repair.trial.errors))
    write_text(folder / _REPORT, f"<!-- {_MARK} -->\n" + "\n".join(reports))
    remedies.append(Remedy(_REPORT, True, "a bug report to paste into the maintainers' tracker"))
    return replace(result, remedies=tuple(remedies))


def _module(repair: Repair, folder: Path) -> Iterator[Remedy]:
    def hooks(error: Diagnosis) -> list[Experiment]:
        cause, cure = error.proof.cause, error.proof.cure
        tried = [cure.scenario.experiment, *cause.experiments()] if cause and cure else []
        return [each for each in dict.fromkeys(tried) if each and each.code and not each.files]

    progress.announce(f"trying {_MODULE}")
    chosen = repair.trial.choose(hooks)
    if not chosen.experiment:
        yield _left_out(_MODULE, chosen, "coimport knows no workaround in Python for this")
        return
    about = [f"{_MARK}. Put `import coimport_fix` first in your program.", "", "It works around:"]
    about += dict.fromkeys(f"- {each.finding.rule}: {' and '.join(repair.parties(each))}" for each in chosen.cured)
    about += ["", f"The program then runs {chosen.experiment.title}."]
    lines = (line for text in about for line in textwrap.wrap(text, 110, subsequent_indent="  ") or [""])
    write_text(
        folder / _MODULE, "".join(f"# {line}".rstrip() + "\n" for line in lines) + f"\n{chosen.experiment.code}\n"
    )
    use = f"copy it beside your program and `import coimport_fix` first, to run {chosen.experiment.title}"
    yield Remedy(_MODULE, True, use + _rest(chosen, repair))


def _wheels(repair: Repair, folder: Path) -> Iterator[Remedy]:
    refusals = []

    def rewrites(error: Diagnosis) -> Iterator[Experiment]:
        cause, cure = error.proof.cause, error.proof.cure and error.proof.cure.scenario.experiment
        for make in cause.repairs if cause else ():
            try:
                rewrite = make()
            except CoimportError as refusal:
                refusals.append(refusal.message)
                continue
            title = f"with {some(_owners(rewrite, repair.inventory))} repaired"
            yield Experiment(title, files=tuple(rewrite.files.items()), removed=rewrite.removed)
        if cure and cure.files and not (cause and cause.repairs):
            yield cure

    progress.announce("trying repaired wheels")
    chosen = repair.trial.choose(rewrites)
    if not chosen.experiment:
        yield _left_out(
            _WHEELS,
            replace(chosen, refusals=(*chosen.refusals, *refusals)),
            "coimport cannot fix this by changing a binary",
        )
        return
    rewrite = Rewrite(dict(chosen.experiment.files), chosen.experiment.removed)
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        try:
            wheels = [_repacked(name, rewrite, repair, Path(scratch)) for name in _owners(rewrite, repair.inventory)]
        except IncompleteError as error:
            yield Remedy(_WHEELS, False, error.message)
            return
        for wheel in wheels:
            copy_file(wheel, folder / _WHEELS / wheel.name)
            install = shell_line(["pip", "install", "--no-deps", str(folder / _WHEELS / wheel.name)])
            yield Remedy(_WHEELS + wheel.name, True, f"a repaired copy: `{install}`{_rest(chosen, repair)}")


def _owners(rewrite: Rewrite, inventory: Inventory) -> list[str]:
    installed = {each.name for each in inventory.distributions}
    names = (culprit_at(path, inventory).distribution for path in (*rewrite.files, *rewrite.removed))
    return sorted(installed.intersection(names))


def _repacked(name: str, rewrite: Rewrite, repair: Repair, out: Path) -> Path:
    distribution = next(each for each in repair.inventory.distributions if each.name == name)
    file = next((path for path in distribution.files if path.endswith(".dist-info/WHEEL")), "")
    sites = repair.prober.environment.site_dirs
    return repack_installed(next((s for s in sites if (s / file).exists()), sites[0]), distribution, rewrite, out)


def _constraints(repair: Repair, folder: Path) -> Remedy:
    parties = [name for error in repair.trial.errors for name in repair.parties(error)]
    movable = [name for name in parties if name not in repair.unmovable]
    pins = {name: repair.versions[name] for name in (*repair.named, *movable) if name not in repair.unmovable}

    def passes(changed: Mapping[str, str]) -> bool | None:
        try:
            return repair.passes_with(changed) if repair.passes_with else _passes_in_front(changed, repair)
        except CoimportError:  # such as a release that cannot be installed beside the others
            return None

    try:
        target = repair.prober.environment.interpreter.target
        found = nearest_working_pins(pins, movable, target, passes, repair.index_options, _ranges(repair))
    except CoimportError as error:
        return Remedy(_CONSTRAINTS, False, error.message)
    if found is None:
        return Remedy(_CONSTRAINTS, False, f"no nearby release of {some(movable) or 'any package'} was seen to pass")
    moved = some(f"{name} {pins[name]} -> {version}" for name, version in found.items() if version != pins[name])
    lines = [f"# {_MARK}. These versions were seen to work together: {moved}", *map("==".join, found.items())]
    write_text(folder / _CONSTRAINTS, "\n".join(lines) + "\n")
    install = shell_line(["pip", "install", "-c", str(folder / _CONSTRAINTS), *found])
    return Remedy(_CONSTRAINTS, True, f"{moved}: `{install}`")


def _ranges(repair: Repair) -> dict[str, str]:
    """In an existing environment, a release must also suit the packages that stay."""
    from importlib.metadata import distributions

    environment, ranges = repair.prober.environment, dict(repair.ranges)
    markers = {"python_version": environment.interpreter.target.python, "extra": ""}
    staying = () if repair.passes_with else distributions(path=list(map(str, environment.site_dirs)))
    for line in (line for each in staying for line in each.requires or ()):
        with contextlib.suppress(ValueError):
            if not (needed := Requirement(line)).marker or needed.marker.evaluate(markers):
                name = canonicalize_name(needed.name)
                ranges[name] = str(needed.specifier & ranges.get(name, ""))
    return ranges


def _passes_in_front(pins: Mapping[str, str], repair: Repair) -> bool:
    """The user's environment stays as it is. The other releases go before it on sys.path."""
    site = provide_site(repair.prober.environment.interpreter.target, [*map("==".join, pins.items())])
    runs = Runs(repair.prober.with_front(site), repair.trial.runs.baselines)
    return not replace(repair.trial, runs=runs).objection(None, repair.trial.errors)


def _report(error: Diagnosis, repair: Repair, result: Result) -> str:
    scenario = error.failure.case.scenario
    steps = error.failure.case.attempt.steps if scenario.command else ()
    imported = (distribution_of_module(step.module, repair.inventory) for step in steps if step.module)
    names = dict.fromkeys([*repair.named, *repair.parties(error), *filter(None, imported)])
    assert result.ran_on
    pins = [f"{name}=={repair.versions[name]}" for name in names]
    return upstream_report(error.finding, pins, result.ran_on, _script(error.failure.case, repair))


def _script(case: Case, repair: Repair) -> str:
    scenario = case.scenario
    order = dict.fromkeys([*scenario.order, *(imports_of(case.attempt) if scenario.command else ())])
    if scenario.command and repair.script:
        return repair.script
    lines = [f"import {module}" for module in order]
    if any("coimport_note" in each.source for each in scenario.exercises):
        lines.append("coimport_note = print")
    lines += [each.source.strip() for each in scenario.exercises]
    if scenario.tests_translators:
        lines.append("# Now call anything of the other package's that throws that C++ exception.")
    if scenario.command and case.attempt.phase is not Phase.IMPORT:
        lines.append("# Then make the call that the Python stack shows.")
    return "\n".join(lines)


def _distinct(errors: Sequence[Diagnosis]) -> list[Diagnosis]:
    return [*{(each.finding.rule, frozenset(each.finding.culprits)): each for each in reversed(errors)}.values()][::-1]


def _left_out(file: str, chosen: Chosen, otherwise: str) -> Remedy:
    return Remedy(file, False, "; ".join(dict.fromkeys(chosen.refusals)) or otherwise)


def _rest(chosen: Chosen, repair: Repair) -> str:
    left = [each.finding.rule for each in repair.trial.errors if not any(each is other for other in chosen.cured)]
    return f" (it does not fix {some(left)})" if left else ""
