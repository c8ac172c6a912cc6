"""One file for each rule: its words, its hazard and its experiment."""

import difflib
import functools
import importlib

from coimport.errors import UsageError
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, ranked
from coimport.rules.evidence.rule import Rule
from coimport.scan.process import processes
from coimport.support.rule_names import rule_names

__all__ = ["all_rules", "judge", "read_rule", "reference_page", "rule_names"]

_GRAVEST_FIRST = (
    "library-name-clash",
    "stale-msvc-runtime",
    "leaked-cxx-runtime",
    "shared-swig-table",
    "two-openmp-runtimes",
    "two-internals-ids",
    "shared-internals",
)


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    return tuple(map(read_rule, dict.fromkeys([*_GRAVEST_FIRST, *rule_names()])))


def judge(inventory: Inventory) -> list[Finding]:
    """The hazards in the bytes."""
    groups = processes(inventory)
    found = [finding for rule in all_rules() for finding in rule.in_files(inventory)]
    found += (finding for rule in all_rules() for process in groups for finding in rule.hazards(process))
    return list(ranked(dict.fromkeys(found)))  # universal binaries give a finding once per architecture


def read_rule(name: str) -> Rule:
    if name not in rule_names():
        close = difflib.get_close_matches(name, rule_names(), 1)
        raise UsageError(
            f"there is no rule {name!r}", f"Did you mean {close[0]}?" if close else "`coimport explain` lists them."
        )
    rule: Rule = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").RULE
    return rule


def reference_page() -> str:
    rules = [read_rule(name) for name in rule_names()]
    lines = ["# Rules", "", "`coimport explain RULE` prints the same text. `nox -s docs` writes this page.", ""]
    lines += ["| Rule | Finds |", "|---|---|", *(f"| [{rule.name}](#{rule.name}) | {rule.summary} |" for rule in rules)]
    for rule in rules:
        lines += ["", f"## {rule.name}", "", rule.mechanism, ""]
        lines += [f"- **{label}:** {text}" for label, text in rule.sections.items()]
    return "\n".join(lines) + "\n"
