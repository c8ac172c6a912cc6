"""Which distributions a hazard links, so that `check` can run each such pair alone."""

import itertools
from collections import defaultdict

from coimport.model.binaries import Inventory
from coimport.rules import all_rules
from coimport.scan.process import Process, processes


def linked_pairs(inventory: Inventory) -> set[frozenset[str]]:
    pairs: set[frozenset[str]] = set()
    for process in processes(inventory):
        loaders = _loaders(process)
        for rule in all_rules():
            for one, other in set(rule.links(process)):
                if one != other:
                    pairs |= _pairs_between({one, *loaders[one]}, {other, *loaders[other]})
    return pairs


def _pairs_between(ones: set[str], others: set[str]) -> set[frozenset[str]]:
    return {frozenset((one, other)) for one, other in itertools.product(ones, others) if one != other}


def _loaders(process: Process) -> defaultdict[str, set[str]]:
    """Map each wheel of bare libraries to the distributions that link to it, through which it acts."""
    loaders = defaultdict(set)
    for user in process.binaries:
        for name in user.needed:
            if (copy := process.intended(user, name)) and copy.distribution not in process.with_modules:
                loaders[copy.distribution].add(user.distribution)
    return loaders
