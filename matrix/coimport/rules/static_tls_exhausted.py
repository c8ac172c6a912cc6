"""A library that needs more static thread-local storage than the loader has left."""

import functools
import re
from collections.abc import Iterator

from coimport.model.findings import Culprit
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import name, package_of
from coimport.rules.evidence.hooks import load_at_start
from coimport.rules.evidence.loader_errors import library_called, loader_errors
from coimport.rules.evidence.rule import Rule

_REFUSAL = re.compile(
    r"(.*): (?:cannot allocate memory in static TLS block|cannot load any more object with static TLS)"
)
_MORE_ROOM = "glibc.rtld.optional_static_tls=1048576"


def explain(case: Case) -> Iterator[Cause]:
    for user, error in loader_errors(case):
        if refusal := _REFUSAL.search(error):
            library = library_called(case, refusal[1], user)
            yield Cause(
                RULE.name,
                f"{name(library)} needs more static thread-local storage than the loader has left",
                (library, *_earlier_packages(case, library)),
                "It was compiled with the initial-exec model. Such libraries share a small reserve, which glibc sets "
                "aside as the process starts.",
                f"load {name(library)} first, with LD_PRELOAD",
                "compile it with -ftls-model=global-dynamic (for jemalloc, --disable-initial-exec-tls)",
                experiments=functools.partial(_experiments, library),
                is_certain=True,
            )
            return


def _earlier_packages(case: Case, library: Culprit) -> list[Culprit]:
    """Return the other packages of a scenario that was shrunk, each of which the failure needs."""
    if case.scenario.command:
        return []
    refused = _refused_in_the_other_order(case)
    others = []
    for module in case.scenario.order:
        package = package_of(module, case.attempt, case.inventory)
        if not case.are_related(package.distribution, library.distribution):
            others.append(refused.get(package.distribution, package))
    return others


def _refused_in_the_other_order(case: Case) -> dict[str, Culprit]:
    """Only this shows which of a package's libraries takes from the reserve."""
    refused = {}
    for path, error in case.reverse.failed_loads.items() if case.reverse else ():
        if refusal := _REFUSAL.search(error.message):
            library = library_called(case, refusal[1], path)
            refused[library.distribution] = library
    return refused


def _experiments(library: Culprit) -> list[Experiment]:
    return [
        load_at_start(f"with {name(library)} loaded first", library.file),
        Experiment(f"with GLIBC_TUNABLES={_MORE_ROOM}", variables=(("GLIBC_TUNABLES", _MORE_ROOM),)),
    ]


RULE = Rule(
    "static-tls-exhausted",
    summary="A library needs more static thread-local storage than the loader has left",
    mechanism="A library that was compiled with the initial-exec model needs a fixed place in every thread. glibc "
    "keeps a reserve of under 2 KB for all such libraries that are loaded after the process has started. One large "
    "library can exceed it, and so can several small ones. The loader's own message proves the cause.",
    example="tabmat 3.0.4 bundles a jemalloc that does not fit (Quantco/glum#486).",
    today=f"Load the library first, or set `GLIBC_TUNABLES={_MORE_ROOM}`.",
    maintainers="Compile it with `-ftls-model=global-dynamic`. For jemalloc, pass `--disable-initial-exec-tls`.",
    explain=explain,
    rank=32,
)
