"""Builds, reads the wheel, and builds again until its ids are right and it behaves as it would with the default id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.errors import BuildError
from coimport.isolation.advice import comparison_findings, link_findings
from coimport.isolation.candidate import Candidate
from coimport.isolation.comparison import Comparison, Grouping, Settled
from coimport.isolation.foreign import ForeignType, Sign, surveyed_foreign, unbound_types
from coimport.isolation.importing import STANDALONE, ImportReport, Setup
from coimport.isolation.links import (
    Link,
    grouped,
    helper_links,
    inheritance_links,
    may_group,
    namesake_links,
    tagged_apart,
)
from coimport.isolation.neighbours import Neighbours, find_neighbours, optional_dependencies
from coimport.isolation.project_builds import ProjectBuilds, TaggedWheel
from coimport.isolation.proof import corrected, entangled, has_error, prove
from coimport.isolation.siblings import bind_the_same, is_seen
from coimport.isolation.standalone.one_id import other_keys
from coimport.isolation.survey import Survey, surveyed_links
from coimport.isolation.usage import Usage
from coimport.model.config import Isolation, Scope
from coimport.model.findings import Finding
from coimport.model.scenarios import Experiment
from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.tags import MARK

_TAG_IN_ID = re.compile(rf"__pybind11_internals_v\d+_(\w*?{MARK.pattern})")


def isolate(builds: ProjectBuilds, isolation: Isolation, usage: Usage) -> tuple[TaggedWheel, list[Finding]]:
    asked = TagPolicy(builds.job.recipe.name, isolation.scope.value, isolation.groups, isolation.keep)
    if isolation.scope is Scope.NONE:
        return builds.build(TagPolicy(asked.distribution, asked.scope)), []
    built, scripts = _first_build(builds, asked), builds.sources.scripts
    helpers = helper_links(entangled(built.modules, built.policy))
    if not may_group(helpers, isolation):
        return built, link_findings(helpers, built.modules, asked, regrouped=False)
    policy = corrected(built.modules, grouped(built.policy, helpers))
    if policy != built.policy:
        built = builds.build(policy)
    findings = prove(built.modules, built.policy, scripts)
    if has_error(findings) or not _has_something_to_lose(built):
        return built, findings + link_findings(helpers, built.modules, asked, regrouped=True)

    candidates = _Candidates(builds)
    settled, foreign = _compare(candidates, built, isolation, usage)
    built = candidates.built[settled.candidate.wheel]
    settled = replace(settled, links=(*helpers, *settled.links))
    return built, prove(built.modules, built.policy, scripts) + comparison_findings(settled, foreign, asked)


def _first_build(builds: ProjectBuilds, policy: TagPolicy) -> TaggedWheel:
    try:
        return builds.build(policy)
    except BuildError as error:
        if "PYBIND11_COMPILER_TYPE" not in error.output or "redefin" not in error.output:
            raise
    # The sources define the macro, and the project treats warnings as errors. Its own ids must then pass the proof.
    built = builds.build(TagPolicy(policy.distribution, Scope.NONE.value))
    return replace(built, policy=replace(policy, distribution=built.policy.distribution))


def _has_something_to_lose(built: TaggedWheel) -> bool:
    return any(tagged_apart(built.modules)) or any(module.marks and module.types for module in built.modules)


@dataclass(frozen=True)
class _Candidates:
    """Makes candidates by building, and remembers the build behind each."""

    builds: ProjectBuilds
    built: dict[Path, TaggedWheel] = field(default_factory=dict)

    def build(self, policy: TagPolicy) -> Candidate:
        return self.of(self.builds.build(policy))

    def of(self, built: TaggedWheel) -> Candidate:
        self.built[built.output.wheel] = built
        tags, ids, default_ids = _tags(built), {}, {}
        for module in built.modules:
            if module.ids:
                ids[module.name] = min(module.ids)
            if module.marks:
                default_ids[module.name] = frozenset(other_keys(ids.get(module.name, ""), tags))
        apart = tuple(tagged_apart(built.modules))
        return Candidate(built.output.wheel, built.policy, built.modules, ids, default_ids, apart)


def _tags(built: TaggedWheel) -> list[str]:
    """A nanobind domain cannot be read from the bytes, so for that this goes by the policy."""
    tags = set()
    for module in built.modules:
        if found := _TAG_IN_ID.match(min(module.ids, default="")):
            tags.add(found[1])
        elif tag := built.policy.tag_for(module.name):
            tags.add(tag)
    return sorted(tags)


def _with_ids_shared(built: TaggedWheel) -> Setup:
    code = (STANDALONE / "one_id.py").read_text("utf-8") + f"\nshare_state({_tags(built)!r})"
    return Setup((str(built.output.wheel),), Experiment("with its ids shared", code))


def _compare(
    candidates: _Candidates, built: TaggedWheel, isolation: Isolation, usage: Usage
) -> tuple[Settled, list[ForeignType]]:
    builds, first, own = candidates.builds, candidates.of(built), [str(built.output.wheel)]
    comparison = Comparison(_with_ids_shared(built), builds.job.build.target, usage)
    required = own if built.inventory.distributions[0].requires else []
    sets = [required, optional_dependencies(built.output.wheel), usage.peers]
    neighbours = find_neighbours(built.modules, comparison.target, own, sets)
    report = comparison.after(first)

    survey, failure = Survey(), None
    if _needs_survey(first, report, neighbours):
        try:
            survey = builds.survey(built.policy)
        except BuildError as error:  # some code compiles only when it is optimised
            failure = error
    links, foreign = _known_links(first, report, survey), _known_foreign(first, report, survey, neighbours)

    settled = Settled(first, ())
    if first.apart or neighbours.holders or len(report.ids) > 1:  # or else no state was shared in the first place
        settled = Grouping(comparison, candidates.build, isolation, survey.modules).settle(first, links)
    for found in comparison.foreign_types(settled.candidate, neighbours):
        # The survey has told which types a module converts, which is more exact than which it mentions.
        if found.module not in survey.modules or found.sign in (Sign.TRANSLATED_THERE, Sign.NEEDED_THERE):
            foreign.append(found)
    if failure and report.is_blind and not foreign and not settled.links:
        message = f"cannot tell whether isolation breaks {builds.job.recipe.name}: "
        message += "its modules cannot be imported here, and a debug build of it fails"
        hint = "Fix either one, or list the modules in `keep` under [tool.coimport.isolation]."
        raise BuildError(message, hint, failure.output)
    return settled, foreign


def _needs_survey(candidate: Candidate, report: ImportReport, neighbours: Neighbours) -> bool:
    """It costs a build, so it is made only if the bytes or the import leave a doubt."""
    if neighbours.holders or report.unbound or report.is_blind:
        return True
    return any(one.types & other.types or not is_seen(one, candidate, report) for one, other in candidate.apart)


def _known_links(candidate: Candidate, report: ImportReport, survey: Survey) -> Sequence[Link]:
    seen = [module.name for module in candidate.modules if is_seen(module, candidate, report)]
    unsurveyed = []
    for one, other in candidate.apart:
        if not {one.name, other.name} <= survey.modules and not bind_the_same(one, other, candidate, report):
            unsurveyed.append((one, other))
    return [
        *inheritance_links(candidate.apart, report.inherits),
        *surveyed_links(candidate.modules, survey, seen),
        *namesake_links(unsurveyed, "a debug build would tell more, but it failed"),
    ]


def _known_foreign(
    candidate: Candidate, report: ImportReport, survey: Survey, neighbours: Neighbours
) -> list[ForeignType]:
    found = surveyed_foreign(candidate.modules, survey, neighbours.holders, report.unknown_bases)
    for module in candidate.isolated:
        if module.name not in survey.modules:
            siblings = [other for other in candidate.modules if other.registry != module.registry]
            found += unbound_types(module, siblings, report)
    return found
