"""Where a plan tests less than its reader may think."""

from dataclasses import replace

from packaging.requirements import Requirement

from coimport.config.peers import peer_name
from coimport.errors import CoimportError
from coimport.model.config import Config, PeerVersions, Project
from coimport.model.findings import Finding, Severity
from coimport.model.plans import Plan
from coimport.model.targets import Platform
from coimport.plan.cibuildwheel import cibuildwheel_settings, selected_identifiers
from coimport.plan.wanted import ranges_on
from coimport.support.words import count, some

_OTHER_PLATFORMS = ("android", "ios", "pyodide")


def plan_notes(plan: Plan, project: Project) -> list[str]:
    config = project.config
    notes = []
    if plan.overrides.peers:
        notes.append(f"--peer chose the peers: {some(map(peer_name, plan.overrides.peers))}.")
    if plan.overrides.no_tests:
        notes.append("--no-tests left out the project's own tests and controls, if it has any.")
    if config.peer_versions is PeerVersions.NEWEST:
        notes += _untested_ranges(plan, config)
    if config.builds and not plan.files:
        notes += _cibuildwheel_notes(project)
    return notes


def builds_left_out(plan: Plan, project: Project) -> list[Finding]:
    """Warn if the project's own cibuildwheel settings select wheels that the plan lacks."""
    if project.config.builds or plan.files:
        return []
    try:
        selected = _selected_by_cibuildwheel(project)
    except CoimportError as error:  # this config works without cibuildwheel
        return [_left_out(f"may select wheels that this plan lacks: {error.message}")]
    planned = {replace(cell.build, target=cell.target).wheel_id for cell in plan.cells if cell.build.is_release}
    missing = [identifier for identifier in selected if identifier not in planned]
    if not missing:
        return []
    return [_left_out(f"select {count(len(missing), 'more wheel')}: {some(missing)}")]


def _untested_ranges(plan: Plan, config: Config) -> list[str]:
    entries = []
    for cell in plan.cells:
        entries += ranges_on(cell.target, config.peers)
    notes = []
    for entry in dict.fromkeys(entries):
        if specifier := Requirement(entry).specifier:
            notes.append(
                f"Only the newest release of {peer_name(entry)}{specifier} is tested. "
                'Set peer-versions = "ends" to test the oldest too.'
            )
    return notes


def _cibuildwheel_notes(project: Project) -> list[str]:
    notes = []
    if project.config.pythons:
        notes.append('The setting `pythons` has no effect, because builds = "cibuildwheel" chooses the Pythons.')
    for path in project.config.subjects:
        settings = cibuildwheel_settings(project.root / path) or {}
        if others := [name for name in _OTHER_PLATFORMS if name in settings]:
            notes.append(
                f"The cibuildwheel settings also cover {some(others)}, which coimport does not build. "
                "To release those wheels too, build everything in your own job and use `coimport run --wheels`."
            )
    return notes


def _selected_by_cibuildwheel(project: Project) -> list[str]:
    identifiers: list[str] = []
    for path in project.config.subjects:
        if cibuildwheel_settings(project.root / path) is not None:
            identifiers += selected_identifiers(project.root / path, project.config, tuple(Platform))
    return list(dict.fromkeys(identifiers))


def _left_out(what: str) -> Finding:
    return Finding(
        "builds-left-out",
        Severity.WARNING,
        f"The project's cibuildwheel settings {what}.",
        maintainers='set builds = "cibuildwheel" in [tool.coimport] to build, test and publish them all',
        reproduce="coimport plan",
    )
