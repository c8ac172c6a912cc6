"""The remedy that is another release of one package."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coimport.engine.runs import Runs
from coimport.errors import CoimportError
from coimport.fixes.folder import CONSTRAINTS, FixFolder
from coimport.fixes.repair import Repair
from coimport.install.environments import provide_site
from coimport.model.findings import Verdict
from coimport.model.results import Remedy
from coimport.support.shell import shell_line
from coimport.support.words import some
from coimport.versions.nearest import nearest_working_pins


def write_constraints(repair: Repair, folder: FixFolder) -> Iterator[Remedy]:
    movable = []
    for error in repair.trial.errors:
        movable += [name for name in repair.parties(error) if name not in repair.unmovable]
    pins = {}
    for name in (*repair.named, *movable):
        if name not in repair.unmovable:
            pins[name] = repair.distributions[name].version
    judge = repair.judge_pins or (lambda changed: _judge_in_front(changed, repair))
    target = repair.prober.environment.interpreter.target
    try:
        found = nearest_working_pins(pins, movable, target, judge, repair.index_options, _ranges(repair))
    except CoimportError as error:
        yield Remedy(CONSTRAINTS, False, error.message)
        return
    if found is None:
        yield Remedy(CONSTRAINTS, False, f"no nearby release of {some(movable) or 'any package'} was seen to pass")
        return
    moved = some(f"{name} {pins[name]} -> {version}" for name, version in found.items() if version != pins[name])
    file = folder.free_name(CONSTRAINTS)
    folder.write_text(file, f". These versions were seen to work together: {moved}\n" + "\n".join(_lines(found)) + "\n")
    install = shell_line(["pip", "install", "-c", str(folder.path / file), *found])
    yield Remedy(file, True, f"{moved}: `{install}`")


def _lines(pins: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in pins.items()]


def _ranges(repair: Repair) -> dict[str, str]:
    """Add, for an existing environment, what the packages that stay in it require."""
    ranges = dict(repair.ranges)
    if repair.judge_pins:
        return ranges
    environment = repair.prober.environment
    markers = {"python_version": environment.interpreter.target.python, "extra": ""}
    for distribution in distributions(path=list(map(str, environment.site_dirs))):
        for line in distribution.requires or ():
            try:
                needed = Requirement(line)
                applies = not needed.marker or needed.marker.evaluate(markers)
            except ValueError:
                continue
            if applies:
                name = canonicalize_name(needed.name)
                ranges[name] = str(needed.specifier & ranges.get(name, ""))
    return ranges


def _judge_in_front(pins: Mapping[str, str], repair: Repair) -> Verdict:
    """Try the other releases from a folder before the user's environment on sys.path, which stays as it is."""
    try:
        site = provide_site(repair.prober.environment.interpreter.target, _lines(pins))
    except CoimportError:  # such as a release that cannot be installed beside the others
        return Verdict.INCOMPLETE
    runs = Runs(repair.prober.with_front(site), repair.trial.runs.baselines)
    objection = replace(repair.trial, runs=runs).objection(None, repair.trial.errors)
    return Verdict.FAIL if objection else Verdict.PASS
