"""Findings about modules that cannot stay apart. Each fix is a line of config."""

import json
from collections.abc import Iterable, Iterator, Sequence

from coimport.isolation.foreign import ForeignType
from coimport.isolation.modules import Module
from coimport.isolation.splits import Link
from coimport.model.findings import Culprit, Finding, Severity
from coimport.support.words import some
from coimport_buildcfg.policy import TagPolicy, merge_groups

_TABLE = "[tool.coimport.isolation]"
_MECHANISMS = {
    "split-type": "Modules share bound types and exception translators only if they have the same id. "
    "With different ids, passing an object from one to the other raises TypeError, and subclassing fails.",
    "shared-helper": "The library is compiled once, with one id. A module with a different id would contain both, "
    "and the link order would decide which one it uses.",
}
_SHOWN = 3


def link_findings(
    links: Sequence[Link], modules: Sequence[Module], asked: TagPolicy, *, regrouped: bool
) -> list[Finding]:
    """One for each set of modules that belong together. `asked` is the policy of the user's config."""
    groups = merge_groups([*asked.groups, *((link.user, link.owner) for link in links)])
    findings = []
    for group in groups:
        if not (inside := [link for link in links if link.user in group]):
            continue
        reasons = "; ".join(list(dict.fromkeys(f"{link.user} {link.reason}" for link in inside))[:_SHOWN])
        if kept := [name for name in group if name in asked.keep]:
            outcome, line = f"{kept[0]} keeps the default id, so the others must too", _keep_line(asked, group)
        else:
            outcome = (
                "coimport gave them the same id" if regrouped else "They need the same id, but `auto-group` is off"
            )
            line = f"groups = {json.dumps(groups)}"
        findings.append(
            Finding(
                inside[0].rule,
                Severity.WARNING if regrouped else Severity.ERROR,
                f"{reasons}. {outcome}.",
                _culprits(modules, [inside[0].user, inside[0].owner, *group]),
                mechanism=_MECHANISMS[inside[0].rule],
                today="None needed." if regrouped else "Do not release this wheel.",
                maintainers=f"Under {_TABLE}, set {line}",
            )
        )
    return findings


def twin_findings(twins: Sequence[Link], modules: Sequence[Module], policy: TagPolicy) -> Iterator[Finding]:
    """Nothing shows whether objects really pass between them, so they stay apart."""
    if twins := [link for link in twins if policy.tag_for(link.user) != policy.tag_for(link.owner)]:
        groups = merge_groups([*policy.groups, *((link.user, link.owner) for link in twins)])
        yield Finding(
            twins[0].rule,
            Severity.WARNING,
            f"{twins[0].user} {twins[0].reason}. With separate ids, they do not accept each other's objects.",
            _culprits(modules, [twins[0].user, twins[0].owner]),
            mechanism="Modules that bind a type as module_local can pass it to each other only with the same id.",
            today="None needed, if each module is given only its own objects.",
            maintainers=f"If they do exchange objects, under {_TABLE}, set groups = {json.dumps(groups)}",
        )


def foreign_findings(types: Sequence[ForeignType], modules: Sequence[Module], policy: TagPolicy) -> Iterator[Finding]:
    for is_error in (True, False):
        if not (alike := [each for each in types if each.is_error is is_error]):
            continue
        first = max(alike, key=lambda each: each.owner is not None)
        binder = f"only {first.owner.distribution} binds" if first.owner else "nothing in its wheel binds"
        if first.doubt and first.owner:
            binder = f"{first.owner.distribution} also uses, so the two may exchange objects ({first.doubt})"
        elif first.doubt:
            binder = "nothing in its wheel seems to bind"
        others = [name for name in dict.fromkeys(each.name for each in alike) if name != first.name]
        more = f" The same goes for {some(others)}." if others else ""
        users = [name for each in alike for name in policy.group_of(each.module)]
        is_grouped = any(name in group for name in users for group in policy.groups)
        yield Finding(
            "foreign-type",
            Severity.ERROR if is_error else Severity.WARNING,
            f"{first.module} uses the C++ type {first.name}, which {binder}.{more}",
            _culprits(modules, [first.module]) + ((first.owner.culprit,) if first.owner else ()),
            mechanism="An isolated module cannot take, return or subclass a type that another package binds.",
            today="Do not release this wheel." if is_error else "None needed, if no other package binds it.",
            maintainers=f"If the type is shared with another package, keep the default id: under {_TABLE}, "
            f"{'remove these modules from `groups`, and ' if is_grouped else ''}set {_keep_line(policy, users)}",
        )


def _keep_line(policy: TagPolicy, modules: Iterable[str]) -> str:
    return f"keep = {json.dumps(sorted({*policy.keep, *modules}))}"


def _culprits(modules: Sequence[Module], names: Sequence[str]) -> tuple[Culprit, ...]:
    return tuple(module.binary.culprit for name in names for module in modules if module.name == name)
