"""The rules' names, which a config is checked against without the cost of importing them."""

import functools
import pkgutil
import tomllib
from pathlib import Path
from typing import Any

_RULES = Path(__file__).parents[1] / "rules"


@functools.cache
def rules_in_table() -> dict[str, dict[str, Any]]:
    return tomllib.loads((_RULES / "words.toml").read_text("utf-8"))


@functools.cache
def rule_names() -> tuple[str, ...]:
    names = list(rules_in_table())
    for module in pkgutil.iter_modules([str(_RULES)]):
        if not module.ispkg:
            names.append(module.name.replace("_", "-"))
    return tuple(sorted(names))
