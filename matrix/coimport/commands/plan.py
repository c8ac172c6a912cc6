"""`coimport plan`: find the files to test, make their cells, and pin the peers."""

from dataclasses import dataclass
from pathlib import Path

from coimport.errors import UsageError
from coimport.model.config import Project
from coimport.model.plans import Overrides, Plan, ReleaseFile
from coimport.plan.files import read_plan
from coimport.plan.locking import draft_plan, lock_plan
from coimport.plan.overrides import read_peers, with_overrides
from coimport.plan.published import are_planned, read_release
from coimport.plan.staleness import changed_files
from coimport.plan.wheelhouse import read_wheelhouse
from coimport.support.shell import shell_line
from coimport.support.words import some


@dataclass(frozen=True)
class PlanOptions:
    """What to test and beside what. With neither `wheels` nor `releases`, the project's own builds."""

    wheels: Path | None = None  # a folder of files that were built elsewhere
    releases: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    pre: bool = False
    no_tests: bool = False

    @property
    def builds(self) -> bool:
        return not self.wheels and not self.releases


def make_plan(project: Project, options: PlanOptions, *, lock: bool, fresh: bool = False) -> Plan:
    """Unless `fresh`, a recent lock serves again."""
    if options.no_tests and not options.releases:
        raise UsageError("--no-tests applies only to --release", "To skip the tests in some cells, set `test-skip`.")
    peers = read_peers(options.peers, project)
    pins, files = _files_to_test(options, lock)
    overrides = Overrides(pins, peers, options.pre, options.no_tests)
    project = with_overrides(project, overrides)
    if lock:
        return lock_plan(project, files, overrides, fresh=fresh)
    return draft_plan(project, files, overrides)


def follow_plan(path: Path, project: Project, options: PlanOptions) -> Plan:
    """Read a locked plan. The options need not repeat what it says, and must not contradict it."""
    plan = read_plan(path, project)
    asked = Overrides(plan.overrides.releases, read_peers(options.peers, project), options.pre, options.no_tests)
    if _contradicts(asked, plan.overrides) or (options.releases and not are_planned(options.releases, plan)):
        message = f"the plan {path} was locked with another --release, --peer, --pre or --no-tests"
        raise UsageError(message, "Leave those out here, or lock it again with them.")
    if plan.files and not plan.overrides.releases and not options.wheels:
        raise UsageError(f"the plan {path} is for wheels that were built elsewhere", "Add --wheels DIR.")
    if options.wheels and (changed := changed_files(plan, read_wheelhouse(options.wheels))):
        message = f"{options.wheels} has files that are new or have changed since {path} was locked"
        again = shell_line(["coimport", "plan", "--wheels", str(options.wheels), "--lock", str(path)])
        raise UsageError(f"{message}: {some(changed)}", f"Lock it again: {again}")
    return plan


def _files_to_test(options: PlanOptions, lock: bool) -> tuple[tuple[str, ...], tuple[ReleaseFile, ...]]:
    if options.wheels:
        return (), read_wheelhouse(options.wheels)
    pins: dict[str, str] = {}
    files = []
    for requirement in options.releases:
        pin, its_files = read_release(requirement, to_lock=lock)
        name = its_files[0].distribution
        if name in pins:
            raise UsageError(f"--release names {name} twice", "Test one version in each run.")
        pins[name] = pin
        files += its_files
    return tuple(pins.values()), tuple(sorted(files, key=lambda file: file.name))


def _contradicts(asked: Overrides, planned: Overrides) -> bool:
    if asked.peers and asked.peers != planned.peers:
        return True
    return (asked.pre and not planned.pre) or (asked.no_tests and not planned.no_tests)
