"""`coimport check --vary`: which releases of one package work with the rest."""

from dataclasses import replace

from coimport.checks.options import CheckOptions
from coimport.commands.check import check, claim_fix_folder, run_check
from coimport.model.findings import Verdict
from coimport.model.results import Result, TriedVersion
from coimport.plan.selection import Selection
from coimport.versions.ranges import search_releases
from coimport.versions.trying import Trier
from coimport.versions.varying import package_to_vary


def vary(selection: Selection, options: CheckOptions, name: str) -> Result:
    """Bisect the package's releases. The result is that of the one that fails at the edge, or else of the newest."""
    claim_fix_folder(options)
    trier = Trier(run_check, selection, options)
    varied = package_to_vary(name, trier)
    searched = search_releases(varied.releases, varied.judge)
    result = varied.results[searched.most_telling]
    if result.verdict is Verdict.FAIL:
        diagnosed = check(trier.pinned({varied.item.name: str(searched.most_telling)}), options)
        if diagnosed.verdict is Verdict.FAIL:  # a rare fault may not strike again
            result = diagnosed
    versions = tuple(TriedVersion(str(release), verdict) for release, verdict in searched.verdicts.items())
    return replace(result, versions=versions, notes=(*result.notes, *varied.notes(searched)))
