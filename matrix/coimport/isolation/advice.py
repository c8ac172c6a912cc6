"""Findings about modules that cannot stay apart. Each fix is a line of config."""

import json
from collections.abc import Iterable, Sequence

from coimport.isolation.comparison import Settled
from coimport.isolation.foreign import ForeignType, Sign
from coimport.isolation.links import Link, Tie
from coimport.isolation.modules import Module
from coimport.isolation.results import Change
from coimport.model.findings import Culprit, Finding, Severity
from coimport.support.words import some
from coimport_buildcfg.policy import TagPolicy, merge_groups

_TABLE = "[tool.coimport.isolation]"
_MECHANISMS = {
    Tie.STATE: "Modules share bound types and exception translators only if they have the same id. With different "
    "ids, passing an object from one to the other raises TypeError, subclassing fails, and an exception loses its "
    "Python type.",
    Tie.HELPER: "The library is compiled once, with one id. A module with a different id would contain both, "
    "and the link order would decide which one it uses.",
    Tie.LOCAL_TYPE: "Modules that bind a type as module_local can pass it to each other only with the same id.",
}
_SIGNS = {
    Sign.BOUND_THERE: "only {other} binds",
    Sign.TRANSLATED_THERE: "only {other} turns into a Python exception",
    Sign.NEEDED_THERE: "{other} needs from it",
    Sign.MENTIONED_THERE: "{other} also uses, so the two may exchange objects (no run here could tell more)",
    Sign.UNBOUND: "nothing in its wheel binds",
    Sign.SEEMS_UNBOUND: "nothing in its wheel seems to bind",
}
_SHOWN = 3


def comparison_findings(settled: Settled, foreign: Sequence[ForeignType], asked: TagPolicy) -> list[Finding]:
    """Put the outcome of a comparison into words. `asked` is the policy of the user's config."""
    modules, policy = settled.candidate.modules, settled.candidate.policy
    errors = [shared for shared in foreign if shared.is_error]
    warnings = [shared for shared in foreign if not shared.is_error]
    findings = [_foreign_finding(alike, modules, policy) for alike in (errors, warnings) if alike]
    if settled.failure and not errors:
        findings.append(_failure_finding(settled.failure, settled.candidate.isolated, policy))
    return findings + link_findings(settled.links, modules, asked, regrouped=settled.is_grouped)


def link_findings(
    links: Sequence[Link], modules: Sequence[Module], asked: TagPolicy, *, regrouped: bool
) -> list[Finding]:
    """Make one finding for each set of modules that belong together."""
    groups = merge_groups([*asked.groups, *((link.user, link.owner) for link in links)])
    findings = []
    for group in groups:
        inside = [link for link in links if link.user in group]
        if not inside:
            continue
        reasons = list(dict.fromkeys(f"{link.user} {link.reason}" for link in inside))
        outcome, line = "They need the same id, but `auto-group` is off", f"groups = {json.dumps(groups)}"
        if kept := [name for name in group if name in asked.keep]:
            outcome, line = f"{kept[0]} keeps the default id, so the others must too", _keep_line(asked, group)
        elif regrouped:
            outcome = "coimport gave them the same id"
        findings.append(
            Finding(
                inside[0].tie.value,
                Severity.WARNING if regrouped else Severity.ERROR,
                f"{'; '.join(reasons[:_SHOWN])}. {outcome}.",
                _culprits(modules, [inside[0].user, inside[0].owner, *group]),
                mechanism=_MECHANISMS[inside[0].tie],
                today="None needed." if regrouped else "Do not release this wheel.",
                maintainers=f"Under {_TABLE}, set {line}",
            )
        )
    return findings


def _foreign_finding(types: Sequence[ForeignType], modules: Sequence[Module], policy: TagPolicy) -> Finding:
    first = min(types, key=lambda shared: shared.sign.value)
    sign = _SIGNS[first.sign].format(other=first.other and first.other.distribution)
    message = f"{first.module} uses the C++ type {first.name}, which {sign}."
    if others := [shared.name for shared in types if shared.name != first.name]:
        message += f" The same goes for {some(others)}."
    culprits = _culprits(modules, [first.module])
    if first.other:
        culprits += (first.other.culprit,)
    return Finding(
        "foreign-type",
        Severity.ERROR if first.is_error else Severity.WARNING,
        message,
        culprits,
        mechanism="An isolated module shares no bound type and no exception translator with another package.",
        today="Do not release this wheel." if first.is_error else "None needed, if no other package binds it.",
        maintainers="If the type is shared with another package, keep the default id: "
        + _keep_advice(policy, [shared.module for shared in types]),
    )


def _failure_finding(change: Change, isolated: Sequence[Module], policy: TagPolicy) -> Finding:
    names = [module.name for module in isolated]
    return Finding(
        "not-isolated",
        Severity.ERROR,
        f"{policy.distribution} breaks with ids of its own: {change}",
        _culprits(isolated, names),
        mechanism="That works with the default id, and one id for the whole wheel is no cure. So a module depends on "
        "something that it shares with another package.",
        today="Do not release this wheel.",
        maintainers=f"Keep the default id: {_keep_advice(policy, names)}",
    )


def _keep_advice(policy: TagPolicy, modules: Iterable[str]) -> str:
    """A module keeps the default id together with all of its group."""
    names: set[str] = set()
    for module in modules:
        names.update(policy.group_of(module))
    if any(names.intersection(group) for group in policy.groups):
        return f"under {_TABLE}, leave these modules out of `groups`, and set {_keep_line(policy, names)}"
    return f"under {_TABLE}, set {_keep_line(policy, names)}"


def _keep_line(policy: TagPolicy, modules: Iterable[str]) -> str:
    return f"keep = {json.dumps(sorted({*policy.keep, *modules}))}"


def _culprits(modules: Sequence[Module], names: Sequence[str]) -> tuple[Culprit, ...]:
    culprits = {module.name: module.binary.culprit for module in modules}
    return tuple(culprits[name] for name in names if name in culprits)
