"""What `--fix` needs to go on from a `check`."""

from collections.abc import Mapping
from dataclasses import replace

from coimport.checks.checked import Checked
from coimport.fixes.repair import Repair
from coimport.fixes.trial import Trial
from coimport.install.requirements import Need
from coimport.model.findings import Verdict
from coimport.versions.trying import Trier


def repair_after(checked: Checked, trier: Trier) -> Repair | None:
    if not checked.examined:
        return None
    request, conclusion = checked.examined.request, checked.examined.conclusion
    waived = [diagnosis for diagnosis in conclusion.diagnoses if request.waive(diagnosis.finding).waived]

    # The failures kept the longest orders from running, and a remedy must pass those too.
    modules: list[str] = []
    for unit in conclusion.units:
        modules += unit.modules
    composer = replace(conclusion.composer, unexercised=frozenset(), dying=frozenset(), spared=frozenset())
    scenarios = [outcome.scenario for outcome in conclusion.outcomes]
    scenarios += [composer.scenario(modules), composer.scenario(modules[::-1])]

    def judge_pins(pins: Mapping[str, str]) -> Verdict:
        return trier.check(trier.pinned(pins), checked.repeats_to_believe).result.verdict

    requirements = trier.selection.requirements
    named = [item for item in requirements.items if item.need is Need.ASKED or not item.is_locked]
    installed = {distribution.name for distribution in request.inventory.distributions}
    return Repair(
        Trial(conclusion.runs, checked.errors, list(dict.fromkeys(scenarios)), waived),
        checked.examined.prober,
        request.inventory,
        named=[item.name for item in named if item.name in installed],
        unmovable=frozenset(item.name for item in requirements.items if item.is_one_file),
        urls={item.name: item.url for item in requirements.items if item.url},
        judge_pins=None if trier.selection.env else judge_pins,
        index_options=requirements.options,
        ranges={item.name: item.specifier for item in requirements.items if not item.is_pinned},
    )
