"""Holds the installed peers to their contracts, one process for each part."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.model.attempts import Attempt, Phase
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap, Observation, Severity
from coimport.model.results import ContractRecord, Promise
from coimport.peers.contracts import Outcome, checking_scenario, listing_scenario, outcome_of, parts_of
from coimport.peers.models import provide_models
from coimport.peers.profile import ModelSet
from coimport.peers.profiles import Duty, Profiles
from coimport.probe.prober import Prober
from coimport.report.rows import grouped
from coimport.rules.evidence.frames import culprits_of
from coimport.support.parallel import parallel_map
from coimport.support.progress import announce
from coimport.support.shell import shell_line
from coimport.support.words import count, some

_WHOLE = "every part"
_PARTS_WITH_OWN_ROWS = 4


@dataclass(frozen=True)
class _Trial:
    part: str
    attempt: Attempt
    outcome: Outcome


def run_contracts(
    prober: Prober,
    inventory: Inventory,
    profiles: Profiles,
    *,
    names: Sequence[str] | None,
    models: Sequence[Path] = (),
    command: Sequence[str] = (),
) -> tuple[list[ContractRecord], list[Finding], list[Gap]]:
    """Try the contracts in `names`, or with None all that an installed peer has. `command` starts a reproduction."""
    versions = {distribution.name: distribution.version for distribution in inventory.distributions}
    duties = [duty for duty in profiles.duties(versions) if names is None or duty.contract.name in names]
    records, findings, gaps = [], [], []
    for duty in duties:
        name, peer = duty.contract.name, f"{duty.profile.name} {versions[duty.distribution]}"
        announce(f"checking the contract {name} on {peer}")
        trials = _try(duty, prober, models)
        for trial in trials:
            records.append(ContractRecord(name, peer, trial.part, trial.outcome.promise, trial.outcome.detail))
        if any(trial.outcome.promise is Promise.BROKEN for trial in trials):
            start = command or _pinned_command(duty, trials[0].attempt, inventory, prober)
            findings.append(_finding(duty, peer, trials, inventory, _reproducer(start, duty, models)))
        if untried := [trial for trial in trials if trial.outcome.is_gap]:
            message = f"the contract {name} could not be tried on {peer}: {untried[0].outcome.detail}"
            hint = "Check that the peer works alone, and that its profile fits this version."
            gaps.append(Gap(message, hint, untried[0].attempt.output))
    for name in _without_a_peer(names, duties):
        records.append(ContractRecord(name, "-", _WHOLE, Promise.NOT_RUN, "no installed peer has it"))
    return records, findings, gaps


def _without_a_peer(names: Sequence[str] | None, duties: Sequence[Duty]) -> list[str]:
    if names is None:
        return [] if duties else ["any"]
    tried = {duty.contract.name for duty in duties}
    return [name for name in names if name not in tried]


def _try(duty: Duty, prober: Prober, own_models: Sequence[Path]) -> list[_Trial]:
    with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as folder:
        models = provide_models(duty.contract.models, own_models, Path(folder), prober.host.path)
        listing = prober.run(listing_scenario(duty, models))
        parts = parts_of(listing)
        if parts is None:
            return [_Trial(_WHOLE, listing, outcome_of(listing))]
        if not parts:
            return [_Trial(_WHOLE, listing, Outcome(Promise.NOT_RUN, "the peer has nothing to try it on"))]
        attempts = parallel_map(lambda part: prober.run(checking_scenario(duty, models, part)), parts)
    return [_Trial(part, attempt, outcome_of(attempt)) for part, attempt in zip(parts, attempts, strict=True)]


def _finding(duty: Duty, peer: str, trials: Sequence[_Trial], inventory: Inventory, reproduce: str) -> Finding:
    broken = [trial for trial in trials if trial.outcome.promise is Promise.BROKEN]
    kept = [trial for trial in trials if trial.outcome.promise is Promise.KEPT]
    shown = next((trial.attempt for trial in broken if trial.attempt.stacks), broken[0].attempt)
    observations = _observations(broken)
    if kept:
        observations.append(Observation(False, count(len(kept), "other part")))
    return Finding(
        "contract-broken",
        Severity.ERROR,
        f"{peer} breaks the contract {duty.contract.name} in {len(broken)} of {count(len(trials), 'part')}: "
        f"{some((trial.part for trial in broken), 4)}",
        culprits=culprits_of(shown, inventory),
        order=(duty.module.name,),
        phase=Phase.EXERCISE,
        mechanism=f"The promise is that {duty.contract.promise}. Each part ran alone in its own process.",
        observations=tuple(observations),
        stacks=shown.stacks,
        output=shown.output,
        today=duty.contract.today or "avoid the parts listed, or pin a version that keeps the contract",
        maintainers="check the input, and give the caller an error or the right answer",
        reproduce=reproduce,
    )


def _observations(broken: Sequence[_Trial]) -> list[Observation]:
    """Name every part. Many that broke in the same way share a row."""
    rows = []
    for detail, alike in grouped(broken, lambda trial: trial.outcome.detail).items():
        if len(alike) <= _PARTS_WITH_OWN_ROWS:
            rows += [Observation(True, trial.part, detail) for trial in alike]
        else:
            parts = ", ".join(trial.part for trial in alike)
            rows.append(Observation(True, count(len(alike), "part"), f"{detail}: {parts}"))
    return rows


def _pinned_command(duty: Duty, attempt: Attempt, inventory: Inventory, prober: Prober) -> list[str]:
    target = prober.environment.interpreter.target
    needed, loaded = {duty.distribution}, set(attempt.loaded)
    for binary in inventory.binaries:
        if binary.path in loaded:
            needed.add(binary.distribution)
    pins = []
    for distribution in inventory.distributions:
        if distribution.name in needed:
            pins.append(f"{distribution.name}=={distribution.version}")
    return ["coimport", "check", *pins, "--platform", target.platform, "--python", target.python]


def _reproducer(command: Sequence[str], duty: Duty, models: Sequence[Path]) -> str:
    words = [*command, "--import", duty.module.name, "--contracts"]
    if duty.profile.file:
        words += ["--profile", str(duty.profile.file)]
    if duty.contract.models is ModelSet.SIGNATURES:
        for path in models:
            words += ["--model", str(path)]
    return shell_line(words)
