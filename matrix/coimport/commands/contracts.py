"""Holds the installed peers to their contracts, one process for each part."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap, Observation, Severity
from coimport.model.results import ContractRecord, Promise
from coimport.model.scenarios import Attempt, Phase
from coimport.peers.contracts import Outcome, checking_scenario, listing_scenario, outcome_of, parts_of
from coimport.peers.models import provide_models
from coimport.peers.profile import ModelSet
from coimport.peers.profiles import Duty, Profiles
from coimport.probe.prober import Prober
from coimport.report.tables import grouped
from coimport.rules.evidence.frames import culprits_of
from coimport.support.parallel import parallel_map
from coimport.support.progress import announce
from coimport.support.shell import shell_line
from coimport.support.words import count, some

_WHOLE = "every part"
_PARTS_WITH_OWN_ROWS = 4


@dataclass(frozen=True)
class _Tried:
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
    """With `names` None, every contract that an installed peer has. `command` starts each reproduce line."""
    versions = {each.name: each.version for each in inventory.distributions}
    duties = [duty for duty in profiles.duties(versions) if names is None or duty.contract.name in names]
    records, findings, gaps = [], [], []
    for duty in duties:
        peer = f"{duty.profile.name} {versions[duty.distribution]}"
        announce(f"checking the contract {duty.contract.name} on {peer}")
        tried = _try(duty, prober, models)
        records += [
            ContractRecord(duty.contract.name, peer, t.part, t.outcome.promise, t.outcome.detail) for t in tried
        ]
        if any(each.outcome.promise is Promise.BROKEN for each in tried):
            start = command or _pinned_command(duty, tried[0].attempt, inventory, prober)
            findings.append(_finding(duty, peer, tried, inventory, _reproducer(start, duty, models)))
        if failed := next((each for each in tried if each.outcome.is_gap), None):
            message = f"the contract {duty.contract.name} could not be tried on {peer}: {failed.outcome.detail}"
            hint = "Check that the peer works alone, and that its profile fits this version."
            gaps.append(Gap(message, hint, failed.attempt.output))
    asked = names if names is not None else () if duties else ("any",)
    unmet = [name for name in asked if all(duty.contract.name != name for duty in duties)]
    records += [ContractRecord(name, "-", _WHOLE, Promise.NOT_RUN, "no installed peer has it") for name in unmet]
    return records, findings, gaps


def _try(duty: Duty, prober: Prober, own_models: Sequence[Path]) -> list[_Tried]:
    with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as folder:
        models = provide_models(duty.contract.models, own_models, Path(folder), prober.host.path)
        listing = prober.run(listing_scenario(duty, models))
        parts = parts_of(listing)
        if parts is None:
            return [_Tried(_WHOLE, listing, outcome_of(listing))]
        if not parts:
            return [_Tried(_WHOLE, listing, Outcome(Promise.NOT_RUN, "the peer has nothing to try it on"))]
        attempts = parallel_map(lambda part: prober.run(checking_scenario(duty, models, part)), parts)
    return [_Tried(part, attempt, outcome_of(attempt)) for part, attempt in zip(parts, attempts, strict=True)]


def _finding(duty: Duty, peer: str, tried: Sequence[_Tried], inventory: Inventory, reproduce: str) -> Finding:
    broken = [each for each in tried if each.outcome.promise is Promise.BROKEN]
    kept = sum(each.outcome.promise is Promise.KEPT for each in tried)
    shown = next((each.attempt for each in broken if each.attempt.stacks), broken[0].attempt)
    return Finding(
        "contract-broken",
        Severity.ERROR,
        f"{peer} breaks the contract {duty.contract.name} in {len(broken)} of {count(len(tried), 'part')}: "
        f"{some((each.part for each in broken), 4)}",
        culprits=culprits_of(shown, inventory),
        order=(duty.module.name,),
        phase=Phase.EXERCISE,
        mechanism=f"The promise is that {duty.contract.promise}. Each part ran alone in its own process.",
        observations=(
            *_observations(broken),
            *([Observation(False, count(kept, "other part"))] if kept else []),
        ),
        stacks=shown.stacks,
        output=shown.output,
        today=duty.contract.today or "avoid the parts listed, or pin a version that keeps the contract",
        maintainers="check the input, and give the caller an error or the right answer",
        reproduce=reproduce,
    )


def _observations(broken: Sequence[_Tried]) -> list[Observation]:
    """Names every part. Many that broke in the same way share a row."""
    rows = []
    for detail, alike in grouped(broken, lambda each: each.outcome.detail).items():
        if len(alike) <= _PARTS_WITH_OWN_ROWS:
            rows += [Observation(True, each.part, detail) for each in alike]
        else:
            rows.append(Observation(True, count(len(alike), "part"), f"{detail}: {', '.join(t.part for t in alike)}"))
    return rows


def _pinned_command(duty: Duty, attempt: Attempt, inventory: Inventory, prober: Prober) -> list[str]:
    target = prober.environment.interpreter.target
    needed = {duty.distribution, *(each.distribution for each in inventory.binaries if each.path in attempt.loaded)}
    pins = [f"{each.name}=={each.version}" for each in inventory.distributions if each.name in needed]
    return ["coimport", "check", *pins, "--platform", target.platform, "--python", target.python]


def _reproducer(command: Sequence[str], duty: Duty, models: Sequence[Path]) -> str:
    files = [("--profile", duty.profile.file)] if duty.profile.file else []
    files += [("--model", path) for path in models if duty.contract.models is ModelSet.SIGNATURES]
    options = [str(word) for pair in files for word in pair]
    return shell_line([*command, "--import", duty.module.name, "--contracts", *options])
