from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import SYSTEM, culprit_at, culprits_of, faulting_stack
from coimport.diagnose.swaps import lacking_after_swap, swaps_in
from coimport.model.libraries import file_name


def explain(case: Case) -> Cause | None:
    causes = [_cause(case, *swap) for swap in swaps_in(case)]
    return next((cause for cause in causes if cause.proven), causes[0] if causes else None)


def _cause(case: Case, module: str, own: str, handed: str) -> Cause:
    winner, loser = culprit_at(handed, case.inventory), culprit_at(own, case.inventory)
    lacking, stack = lacking_after_swap(case, module, own, handed), faulting_stack(case.attempt)
    name = file_name(handed)
    if SYSTEM in (winner.distribution, loser.distribution):
        bundler = loser if winner.distribution == SYSTEM else winner
        message = f"{bundler.distribution} bundles a {name} that differs from the system's"
        culprits = (bundler, *culprits_of(case.attempt, case.inventory)[:1])
    else:
        message = f"{winner.distribution} and {loser.distribution} each bundle a different {name}"
        culprits = (winner, loser)
    whose = "the system's" if winner.distribution == SYSTEM else f"{winner.distribution}'s"
    example = min(sorted(lacking), key=len, default="")[:80]
    needs = f", which lacks {len(lacking)} of the symbols that it needs, such as {example}" if lacking else ""
    on_stack = any(frame.library == handed for frame in (stack.frames if stack else ()))
    return Cause(
        "library-name-clash",
        message,
        culprits,
        f"The loader keeps one library per name, so {module} is handed {whose} copy{needs}.",
        f"pin versions that bundle the same {name}, or use them in separate processes",
        "give the bundled copy a unique name (auditwheel, delvewheel and delocate do)",
        proven=bool(lacking) or on_stack or name.lower() in case.attempt.detail.lower(),
    )
