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
        for one, other in {link for rule in all_rules() for link in rule.links(process) if link[0] != link[1]}:
            pairs.update(map(frozenset, itertools.product({one, *loaders[one]}, {other, *loaders[other]})))
    return {pair for pair in pairs if len(pair) == 2}


def _loaders(process: Process) -> defaultdict[str, set[str]]:
    """A wheel of bare libraries acts through the distributions that link to it."""
    loaders = defaultdict(set)
    for user in process.binaries:
        for name in user.needed:
            if (copy := process.intended(user, name)) and copy.distribution not in process.with_modules:
                loaders[copy.distribution].add(user.distribution)
    return loaders
