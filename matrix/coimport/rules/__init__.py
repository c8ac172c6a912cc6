"""One file for each rule: its detection, experiment, rank and words. Rules with no logic are in words.toml."""

import difflib
import functools
import importlib

from coimport.errors import UsageError
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, ranked
from coimport.rules.evidence.rule import Rule
from coimport.scan.process import processes
from coimport.scan.wheel_file import WheelFile
from coimport.support.rule_names import rule_names, rules_in_table

__all__ = ["all_rules", "judge", "judge_wheel", "read_rule", "reference_page", "rule_names"]


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    """Return every rule, in the order in which they are asked about a failure."""
    return tuple(sorted(map(read_rule, rule_names()), key=lambda rule: rule.rank))


def judge(inventory: Inventory) -> list[Finding]:
    """Find the hazards in the bytes, the gravest first."""
    rules = sorted(all_rules(), key=lambda rule: (rule.hazard_rank, rule.name))
    found: list[Finding] = []
    for rule in rules:
        found += rule.in_files(inventory)
    groups = processes(inventory)
    for rule in rules:
        for process in groups:
            found += rule.hazards(process)
    return list(ranked(dict.fromkeys(found)))  # universal binaries give a finding once per architecture


def judge_wheel(wheel: WheelFile) -> list[Finding]:
    """Hold one wheel's bytes to what its tags promise."""
    findings: list[Finding] = []
    for rule in all_rules():
        findings += rule.in_wheel(wheel)
    return findings


def read_rule(name: str) -> Rule:
    if name not in rule_names():
        close = difflib.get_close_matches(name, rule_names(), 1)
        raise UsageError(
            f"there is no rule {name!r}", f"Did you mean {close[0]}?" if close else "`coimport explain` lists them."
        )
    if name in rules_in_table():
        return Rule(name, **rules_in_table()[name])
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
