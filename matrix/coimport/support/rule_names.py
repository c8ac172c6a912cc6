"""The rules' names, which a config is checked against without the cost of importing them."""

import pkgutil
from pathlib import Path


def rule_names() -> list[str]:
    found = pkgutil.iter_modules([str(Path(__file__).parents[1] / "rules")])
    return sorted(module.name.replace("_", "-") for module in found if not module.ispkg)
