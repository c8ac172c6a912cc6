"""Decides whose fault a finding is, and so whether it blocks."""

import math
from collections.abc import Sequence
from dataclasses import replace

from coimport.engine.composer import Composer
from coimport.engine.describe import describe
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.failure import Failure
from coimport.engine.findings import observed
from coimport.engine.likeness import is_alike, is_anonymous, is_incident, is_quiet, signature
from coimport.engine.orders import Unit
from coimport.engine.request import Request, Role
from coimport.engine.runs import Outcome
from coimport.engine.unknown import FAILS_ALONE
from coimport.model.attempts import Phase
from coimport.model.findings import Culprit, Finding, Severity
from coimport.rules.evidence.frames import distribution_of_module
from coimport.scan.paths import is_path_file


def with_blame(diagnosis: Diagnosis, composer: Composer, units: Sequence[Unit]) -> Diagnosis:
    """What partners do among themselves is not the release's fault, unless the project asked for that very test."""
    finding, scenario = diagnosis.finding, diagnosis.failure.case.scenario
    partners = [unit for unit in units if unit.is_peer]
    own = composer.request.subjects
    is_among_partners = set(scenario.order) <= {module for unit in partners for module in unit.modules}
    blames_own = scenario.unload or scenario.load or any(culprit.distribution in own for culprit in finding.culprits)
    if scenario.apart:
        finding = _with_what_it_lacks(diagnosis)
    elif partners and is_among_partners and not blames_own:
        finding = _without_the_release(diagnosis, composer, partners)
    elif scenario.order and is_among_partners and finding.rule == FAILS_ALONE:
        finding = _loaded_at_start_up(diagnosis, composer.request)
    elif _is_brought_by_an_exercise(diagnosis, composer, partners):
        finding = _as_the_peers_own(finding)
    return replace(diagnosis, finding=composer.request.waive(finding))


def _as_the_peers_own(finding: Finding) -> Finding:
    return replace(finding, severity=Severity.WARNING, message=f"among the peers, {finding.message}")


def _is_brought_by_an_exercise(diagnosis: Diagnosis, composer: Composer, partners: Sequence[Unit]) -> bool:
    """Say whether an exercise only imports a peer that has this very fault. One that ends the process may hide ours."""
    failure, attempt = diagnosis.failure, diagnosis.failure.case.attempt
    if not (is_quiet(attempt) or is_incident(attempt)) or is_anonymous(attempt) or failure.case.scenario.command:
        return False
    imported = {distribution_of_module(module, composer.request.inventory) for module in failure.also_imports}
    for unit in partners:
        if unit.distribution in imported and not _requires_the_release(unit.distribution, diagnosis, composer.request):
            alone = failure.runs.run_one(replace(composer.scenario(unit.modules), apart=unit.distribution))
            if alone.failed and signature(alone.attempt) == signature(attempt):
                return True
    return False


def _requires_the_release(partner: str, diagnosis: Diagnosis, request: Request) -> bool:
    """Such a partner cannot be installed without it: the installer would bring a published release."""
    return not request.subjects.isdisjoint(diagnosis.failure.case.process.required_by(partner))


def _loaded_at_start_up(diagnosis: Diagnosis, request: Request) -> Finding:
    """A partner is not alone in its program if a .pth file has brought in the binary that fails."""
    finding, failure = diagnosis.finding, diagnosis.failure
    if failure.also_imports or not finding.culprits or not request.has_start_up_code:
        return finding
    culprit = finding.culprits[0]
    if not request.is_subject(culprit.distribution):
        return finding
    program = describe(failure.case.scenario)
    message = f"{culprit.file} fails in `{program}`, where the release's .pth files run too"
    return replace(finding, message=message, fails_alone=False)


def _with_what_it_lacks(diagnosis: Diagnosis) -> Finding:
    """Say so if a wheel fails only where nothing but its declared dependencies is within reach."""
    finding, failure = diagnosis.finding, diagnosis.failure
    error = failure.case.attempt.error
    if diagnosis.proof.cause or not (error and (error.is_import_error or error.type == "OSError")):
        return finding
    beside_more = failure.under(apart="")
    if not beside_more.passed:
        return finding
    return replace(
        finding,
        mechanism="It ran with only the wheel and its declared dependencies, and without this machine's library paths "
        "or the project's sources. It passes with those, but its users will not have them.",
        observations=(*finding.observations, observed("with the peers, test requirements and paths", beside_more)),
        today="",
        maintainers="declare the dependency that it needs, or put the missing file into the wheel",
    )


def _without_the_release(diagnosis: Diagnosis, composer: Composer, partners: Sequence[Unit]) -> Finding:
    """Call it the partners' own fault only if they have it where the release is not installed."""
    finding, failure = diagnosis.finding, diagnosis.failure
    peers_own = _as_the_peers_own(finding)
    owner = next(unit.distribution for unit in partners if failure.case.scenario.order[-1] in unit.modules)
    if failure.case.scenario.only:  # it passed in the whole cell, so it counts on a package that it does not declare
        return peers_own
    if _requires_the_release(owner, diagnosis, composer.request):
        return peers_own if diagnosis.proof.cause else finding  # a proved cause names no file of the release
    if not failure.can_be_tested:  # too rare to look for again. It is theirs if nothing of the release had run
        own = [binary for binary in failure.case.loaded if composer.request.is_subject(binary.distribution)]
        return finding if own else peers_own
    without = failure.runs.until_failure(failure.changed(apart=owner), _passes_that_blame(failure), failure.timeout)
    if without.passed:
        return _broken_by_installing(diagnosis, without, owner, composer.request)
    if is_alike(without.attempt, failure.case.attempt) or not failure.also_imports:
        return peers_own
    return finding  # its exercise uses the release


def _passes_that_blame(failure: Failure) -> int:
    """Count the passes without the release after which chance puts every failure beside it under 1 time in 100.

    The measured rate will not do: a rare fault of the partner's is looked at only when it has happened to look common.
    """
    runs, failures, passes = len(failure.outcome.attempts), failure.outcome.failures, failure.tries
    while math.comb(runs + passes, failures) < 100 * math.comb(runs, failures):
        passes += 1
    return passes


def _broken_by_installing(diagnosis: Diagnosis, without: Outcome, owner: str, request: Request) -> Finding:
    failure, scenario = diagnosis.failure, diagnosis.failure.case.scenario
    subjects = [package.distribution for package in request.packages if package.role is Role.SUBJECT]
    culprits = []
    for subject in subjects:
        files = [path for path in subject.files if is_path_file(path)] or [subject.name]
        culprits += [Culprit(subject.name, path, subject.version) for path in files]
    culprits.sort(key=lambda culprit: not is_path_file(culprit.file))
    return replace(
        diagnosis.finding,
        rule="install-breaks-peer",
        message=f"{owner} fails only where {culprits[0].distribution} is installed, though nothing imports that",
        culprits=(*culprits[:2], *diagnosis.finding.culprits[:1]),
        phase=diagnosis.finding.phase or Phase.IMPORT,
        mechanism="A `.pth` file runs in every Python of the environment, and a file can shadow one of the peer's.",
        observations=(observed(describe(scenario), failure.outcome), observed("without the wheel installed", without)),
        today="install them in separate environments",
        maintainers="do that work when the package is imported, and keep the wheel's files inside its own package",
        suspects=(),
        fails_alone=False,
    )
