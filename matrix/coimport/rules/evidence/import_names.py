"""Files of two distributions that lie at different paths, and need one import name."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coimport.model.binaries import Distribution
from coimport.scan.paths import below, import_name, module_at


class Claim(NamedTuple):
    owner: Distribution
    path: str
    name: str


def rivals_for_a_name(distributions: Sequence[Distribution]) -> Iterator[tuple[Claim, Claim]]:
    """The first of each pair has the name. The second has it too, or lies in a namespace of that name."""
    claims = list(_claims(distributions))
    firsts = {claim.name: claim for claim in reversed(claims)}
    told = set()
    for claim in claims:
        name = claim.name
        while name:
            first = firsts.get(name)
            if first and (name, claim.owner.name) not in told and _are_rivals(first, claim):
                told.add((name, claim.owner.name))
                yield first, claim
            name = name.rpartition(".")[0]


def _claims(distributions: Sequence[Distribution]) -> Iterator[Claim]:
    for distribution in distributions:
        for path in distribution.files:
            if path.endswith((".py", ".so", ".pyd")) and not path.startswith("../"):
                imported = below(distribution.path_folders, path)
                if name := module_at(imported) if path.endswith(".py") else import_name(imported):
                    yield Claim(distribution, path, name)


def _are_rivals(first: Claim, second: Claim) -> bool:
    # Two files at one path are an overwrite, which is judged by their bytes.
    if first.owner is second.owner or first.path in second.owner.files or second.path in first.owner.files:
        return False
    is_a_package = first.path.rpartition("/")[2].startswith("__init__.")
    return first.name == second.name or not is_a_package
