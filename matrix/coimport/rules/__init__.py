"""What each rule means. `coimport explain` and the reference page are both made from the files here."""

import difflib
import tomllib
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import UsageError

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    mechanism: str
    example: str
    today: str
    maintainers: str

    @property
    def sections(self) -> dict[str, str]:
        return {"Example": self.example, "Today": self.today, "Maintainers": self.maintainers}


def rule_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def read_rule(name: str) -> Rule:
    if name not in rule_names():
        close = difflib.get_close_matches(name, rule_names(), 1)
        raise UsageError(
            f"there is no rule {name!r}", f"Did you mean {close[0]}?" if close else "`coimport explain` lists them."
        )
    return Rule(name, **tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8")))


def reference_page() -> str:
    rules = [read_rule(name) for name in rule_names()]
    lines = ["# Rules", "", "`coimport explain RULE` prints the same text. `nox -s docs` writes this page.", ""]
    lines += ["| Rule | Finds |", "|---|---|", *(f"| [{rule.name}](#{rule.name}) | {rule.summary} |" for rule in rules)]
    for rule in rules:
        lines += ["", f"## {rule.name}", "", rule.mechanism, ""]
        lines += [f"- **{label}:** {text}" for label, text in rule.sections.items()]
    return "\n".join(lines) + "\n"
