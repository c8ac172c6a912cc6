"""Findings about modules that cannot stay apart. Each fix is a line of config."""

import json
from collections.abc import Iterable, Iterator, Sequence

from coimport.isolation.foreign import ForeignType
from coimport.isolation.modules import Module
from coimport.isolation.splits import Link
from coimport.model.findings import Culprit, Finding, Severity
from coimport_buildcfg.policy import TagPolicy, merge_groups

_TABLE = "[tool.coimport.isolation]"
_MECHANISMS = {
    "split-type": "Modules see each other's bound types and exception translators only if their ids are equal. "
    "Otherwise a call that hands an object over raises TypeError, and a derived class cannot be made.",
    "shared-helper": "The library is compiled once, so its binding code has one id. A module that links it and has "
    "another id holds two, and the link order decides which is live.",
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
            outcome = "coimport gave them the same id" if regrouped else "That fails with separate ids"
            line = f"groups = {json.dumps(groups)}"
        findings.append(
            Finding(
                inside[0].rule,
                Severity.WARNING if regrouped else Severity.ERROR,
                f"{reasons}. {outcome}.",
                _culprits(modules, [inside[0].user, inside[0].owner, *group]),
                mechanism=_MECHANISMS[inside[0].rule],
                today="None is needed: they now share an id." if regrouped else "Do not release this wheel.",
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
            f"{twins[0].user} {twins[0].reason}, and with an id each they do not accept each other's objects.",
            _culprits(modules, [twins[0].user, twins[0].owner]),
            mechanism="Modules that bind a type as module_local can still hand it over, but only within one id.",
            today="Nothing, if each module is given only its own objects.",
            maintainers=f"Otherwise, under {_TABLE}, set groups = {json.dumps(groups)}",
        )


def foreign_findings(types: Sequence[ForeignType], modules: Sequence[Module], policy: TagPolicy) -> Iterator[Finding]:
    for is_error in (True, False):
        if not (alike := [each for each in types if each.is_error is is_error]):
            continue
        first = max(alike, key=lambda each: each.owner is not None)
        binder = f"only {first.owner.distribution} binds" if first.owner else "nothing in its wheel binds"
        if first.doubt and first.owner:
            binder = f"{first.owner.distribution} also contains, and may bind ({first.doubt})"
        more = f" The same goes for {len(alike) - 1} more." if len(alike) > 1 else ""
        users = [name for each in alike for name in policy.group_of(each.module)]
        yield Finding(
            "foreign-type",
            Severity.ERROR if is_error else Severity.WARNING,
            f"{first.module} uses the C++ type {first.name}, which {binder}.{more}",
            _culprits(modules, [first.module]) + ((first.owner.culprit,) if first.owner else ()),
            mechanism="An isolated module cannot see the types that another distribution binds, so it can neither take "
            "nor return them, nor derive from them.",
            today="Do not release this wheel." if is_error else "Nothing, if no other distribution binds it.",
            maintainers=f"If the type comes from another distribution, then under {_TABLE} set "
            f"{_keep_line(policy, users)}, in place of any group of theirs",
        )


def _keep_line(policy: TagPolicy, modules: Iterable[str]) -> str:
    return f"keep = {json.dumps(sorted({*policy.keep, *modules}))}"


def _culprits(modules: Sequence[Module], names: Sequence[str]) -> tuple[Culprit, ...]:
    return tuple(module.binary.culprit for name in names for module in modules if module.name == name)
