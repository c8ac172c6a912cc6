"""Where a plan tests less than its reader may think."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement

from coimport.config.peers import peer_name
from coimport.errors import CoimportError
from coimport.model.config import PeerVersions, Project
from coimport.model.findings import Finding, Severity
from coimport.model.plans import Plan
from coimport.model.targets import Platform
from coimport.plan.cibuildwheel import cibuildwheel_settings, selected_identifiers
from coimport.plan.wanted import ranges_on
from coimport.support.words import count, some

_OTHER_PLATFORMS = ("android", "ios", "pyodide")


def plan_notes(plan: Plan, project: Project) -> Iterator[str]:
    config = project.config
    if config.peer_versions in (None, PeerVersions.NEWEST):
        for entry in dict.fromkeys(entry for cell in plan.cells for entry in ranges_on(cell.target, config.peers)):
            if specifier := Requirement(entry).specifier:
                yield (
                    f"Only the newest release of {peer_name(entry)}{specifier} is tested. "
                    'Set peer-versions = "ends" to test the oldest too.'
                )
    if config.builds and config.pythons and not plan.files:
        yield 'The setting `pythons` has no effect, because builds = "cibuildwheel" chooses the Pythons.'
    for path in config.subjects if config.builds and not plan.files else ():
        if others := [name for name in _OTHER_PLATFORMS if name in (cibuildwheel_settings(project.root / path) or ())]:
            yield (
                f"The cibuildwheel settings also cover {some(others)}, which coimport does not build. "
                "To release those wheels too, build everything in your own job and use `coimport run --wheels`."
            )


def builds_left_out(plan: Plan, project: Project) -> list[Finding]:
    """A warning if the project's own cibuildwheel settings select wheels that the plan lacks."""
    config = project.config
    folders = [] if config.builds or plan.files else [project.root / path for path in config.subjects]
    folders = [folder for folder in folders if cibuildwheel_settings(folder) is not None]
    released = [cell for cell in plan.cells if cell.build.is_release]
    planned = {replace(cell.build, target=cell.target).wheel_id for cell in released}
    try:
        selected = [each for folder in folders for each in selected_identifiers(folder, config, tuple(Platform))]
    except CoimportError as error:  # this config works without cibuildwheel
        message = f"The project's cibuildwheel settings may select wheels that this plan lacks: {error.message}."
    else:
        if not (missing := [each for each in dict.fromkeys(selected) if each not in planned]):
            return []
        message = f"The project's cibuildwheel settings select {count(len(missing), 'more wheel')}: {some(missing)}."
    advice = 'set builds = "cibuildwheel" in [tool.coimport] to build, test and publish them all'
    return [Finding("builds-left-out", Severity.WARNING, message, maintainers=advice, reproduce="coimport plan")]
