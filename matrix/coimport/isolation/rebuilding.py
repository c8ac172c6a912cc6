"""Builds, reads the wheel, and builds again until its ids are right and no module has lost a type that it needs."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from coimport.build.builder import Builder, Job
from coimport.build.sources import Sources
from coimport.build.store import provide_wheel
from coimport.errors import BuildError
from coimport.isolation import splits
from coimport.isolation.advice import foreign_findings, link_findings, twin_findings
from coimport.isolation.live import Live, look_live
from coimport.isolation.modules import Module, binding_modules
from coimport.isolation.neighbours import types_elsewhere
from coimport.isolation.proof import corrected, entangled, prove
from coimport.isolation.splits import ForeignType, Link
from coimport.model.binaries import Inventory
from coimport.model.config import Isolation, Scope
from coimport.model.findings import Finding, Severity
from coimport.scan.inventory import read_wheels
from coimport_buildcfg.policy import TagPolicy, merge_groups
from coimport_buildcfg.request import Request


@dataclass(frozen=True)
class Made:
    policy: TagPolicy
    wheel: Path
    inventory: Inventory
    modules: tuple[Module, ...]


@dataclass(frozen=True)
class Workshop:
    """What stays the same from one build of a project to the next."""

    builder: Builder
    job: Job
    sources: Sources
    timeout: float
    beside: tuple[str, ...]

    def wheel(self, policy: TagPolicy, *, survey: bool = False) -> Path:
        recipe = self.job.recipe
        request = Request(policy, recipe.backend, recipe.backend_path, recipe.install_dir, survey)
        return provide_wheel(self.builder, self.job, request, self.sources)

    def read(self, wheel: Path, policy: TagPolicy) -> Made:
        inventory = read_wheels([wheel])
        for gap in inventory.unreadable:
            raise BuildError(f"the wheel that {self.job.recipe.name} built is damaged: {gap.message}", gap.hint)
        wanted = self.job.build.target.platform
        for binary in (each for each in inventory.binaries if each.module and each.platform is not wanted):
            raise BuildError(f"{binary.path} was built for {binary.platform}, not {wanted}", "Build it natively.")
        policy = dataclasses.replace(policy, distribution=inventory.distributions[0].name)
        return Made(policy, wheel, inventory, tuple(binding_modules(wheel, inventory)))

    def make(self, policy: TagPolicy) -> Made:
        return self.read(self.wheel(policy), policy)

    def look(self, made: Made) -> Live:
        return look_live(made.wheel, made.modules, self.job.build.target, self.timeout)


@dataclass(frozen=True)
class _Splits:
    links: list[Link] = dataclasses.field(default_factory=list)
    foreign: list[ForeignType] = dataclasses.field(default_factory=list)
    twins: list[Link] = dataclasses.field(default_factory=list)


def isolate(shop: Workshop, isolation: Isolation) -> tuple[Made, list[Finding]]:
    asked = TagPolicy(shop.job.recipe.name, isolation.scope.value, isolation.groups, isolation.keep)
    if isolation.scope is Scope.NONE:
        return shop.make(TagPolicy(asked.distribution, asked.scope)), []
    made = _first_build(shop, asked)

    def may_group(links: list[Link]) -> bool:
        return isolation.auto_group and not {name for link in links for name in (link.user, link.owner)} & {*asked.keep}

    shared = "links the same pybind11 helper library as"
    links = [
        Link(name, names[0], f"{shared} {names[0]}", "shared-helper")
        for names in entangled(made.modules, made.policy)
        for name in names[1:]
    ]
    if links and not may_group(links):
        return made, link_findings(links, made.modules, asked, mended=False)
    policy = corrected(made.modules, _grouped(made.policy, links))
    if policy != made.policy:
        made = shop.make(policy)
    found = _Splits()
    if not any(
        finding.severity is Severity.ERROR for finding in prove(made.modules, made.policy, shop.sources.scripts)
    ):
        found = _find_splits(shop, made)
        split = found.links
        if split and not may_group(split):
            return made, link_findings(links + split, made.modules, asked, mended=False)
        if split:
            made = shop.make(_grouped(made.policy, split))
        links += split
    return made, [
        *prove(made.modules, made.policy, shop.sources.scripts),
        *foreign_findings(found.foreign, made.modules, made.policy),
        *link_findings(links, made.modules, asked, mended=True),
        *twin_findings(found.twins, made.modules, made.policy),
    ]


def _first_build(shop: Workshop, policy: TagPolicy) -> Made:
    try:
        return shop.make(policy)
    except BuildError as error:
        if "PYBIND11_COMPILER_TYPE" not in error.output or "redefin" not in error.output:
            raise
    # The sources define the macro, and the project treats warnings as errors. Its own ids must then pass the proof.
    return shop.read(shop.wheel(TagPolicy(policy.distribution, Scope.NONE.value)), policy)


def _grouped(policy: TagPolicy, links: list[Link]) -> TagPolicy:
    if not links:
        return policy
    return dataclasses.replace(
        policy, groups=merge_groups([*policy.groups, *((each.user, each.owner) for each in links)])
    )


def _find_splits(shop: Workshop, made: Made) -> _Splits:
    """The cheap traces say whether a type may be split. Only then is the project built again for a survey."""
    modules = made.modules
    pairs = {(one.name, other.name) for one, other in splits.apart(modules)}
    has_types = any(module.marks and module.types for module in modules)
    if not has_types:
        return _Splits()
    live = shop.look(made)
    dependencies = [str(made.wheel)] if made.inventory.distributions[0].requires else []
    elsewhere = types_elsewhere(modules, shop.job.build.target, [dependencies, shop.beside])
    links = [Link(*pair, f"derives a class from one of {pair[1]}") for pair in live.inherits if pair in pairs]
    suspected, foreign, twins = splits.suspected_links(modules), [], []
    if suspected or elsewhere or live.unbound or live.is_blind:
        survey = _survey(shop, made)
        surveyed = {name for users in survey for name in users.split(",")}
        links += splits.surveyed_links(modules, survey)
        links += [link for link in suspected if not {link.user, link.owner} <= surveyed]
        foreign = splits.foreign_types(modules, survey, elsewhere, live.unknown_bases)
        twins = splits.local_twins(modules, survey)
    if live.failure and pairs and not links and not foreign:
        links = _links_by_trial(shop, made, live.failure)
    return _Splits(links, foreign, twins)


def _survey(shop: Workshop, made: Made) -> splits.Survey:
    try:
        return splits.read_survey(shop.wheel(made.policy, survey=True))
    except BuildError:  # some code compiles only when it is optimised
        return {}


def _links_by_trial(shop: Workshop, made: Made, failure: str) -> list[Link]:
    """The modules fail to import for no reason found. If one id for all cures that, isolation was the reason."""
    if failure.startswith("ModuleNotFoundError"):
        return []
    first, *others = (module.name for module in made.modules if module.marks)
    links = [Link(name, first, f"can be imported only if it has the id of {first} ({failure})") for name in others]
    return links if links and not shop.look(shop.make(_grouped(made.policy, links))).failure else []
