"""Builds, reads the wheel, and builds again until its ids are right and no module has lost a type that it needs."""

from dataclasses import dataclass, field, replace

from coimport.build.builder import Builder, Job, Output, ProjectTestsError
from coimport.build.building import build_once
from coimport.build.sources import Sources
from coimport.errors import BuildError
from coimport.isolation import splits
from coimport.isolation.advice import foreign_findings, link_findings, twin_findings
from coimport.isolation.foreign import (
    ForeignType,
    binding_binaries,
    surveyed_foreign,
    suspected_foreign,
    types_elsewhere,
)
from coimport.isolation.importing import ImportReport, import_modules
from coimport.isolation.modules import Module, binding_modules
from coimport.isolation.proof import corrected, entangled, prove
from coimport.isolation.splits import Link
from coimport.model.binaries import Inventory
from coimport.model.config import Isolation, Scope
from coimport.model.findings import Finding, Severity
from coimport.scan.inventory import read_wheels
from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.request import Request


@dataclass(frozen=True)
class TaggedWheel:
    """What one build made of one policy."""

    policy: TagPolicy
    output: Output
    inventory: Inventory
    modules: tuple[Module, ...]
    failed_tests: ProjectTestsError | None


@dataclass(frozen=True)
class ProjectBuilds:
    """The builds of one project for one target, which differ only in their ids."""

    builder: Builder
    job: Job
    sources: Sources
    timeout: float
    beside: tuple[str, ...]
    logs: list[str] = field(default_factory=list)

    def build(self, policy: TagPolicy) -> TaggedWheel:
        try:
            output, failed_tests = self.run(policy), None
        except ProjectTestsError as error:  # perhaps over a split type, which only the wheel can show
            output, failed_tests = self.run(policy, runs_tests=False), error
        inventory = read_wheels([output.wheel])
        for gap in inventory.unreadable:
            raise BuildError(f"the wheel that {self.job.recipe.name} built is damaged: {gap.message}", gap.hint)
        wanted = self.job.build.target.platform
        for binary in (each for each in inventory.binaries if each.module and each.platform is not wanted):
            raise BuildError(f"{binary.path} was built for {binary.platform}, not {wanted}", f"Build it on {wanted}.")
        policy = replace(policy, distribution=inventory.distributions[0].name)
        return TaggedWheel(policy, output, inventory, tuple(binding_modules(output.wheel, inventory)), failed_tests)

    def run(self, policy: TagPolicy, *, survey: bool = False, runs_tests: bool = True) -> Output:
        recipe = self.job.recipe
        request = Request(policy, recipe.backend, recipe.backend_path, recipe.install_dir, survey)
        kind = (
            "without optimisation, to see which C++ types its modules share"
            if survey
            else "the wheel"
            if runs_tests
            else "the wheel, without tests"
        )
        heading = f"==== coimport: build {len(self.logs) + 1} of {recipe.name} for {self.job.build.id}: {kind}\n"
        try:
            output = build_once(self.builder, replace(self.job, runs_tests=runs_tests), request, self.sources)
        except BuildError as error:
            self.logs.append(heading + error.log)
            raise
        self.logs.append(heading + output.log)
        return output

    def imported(self, built: TaggedWheel) -> ImportReport:
        return import_modules([built.output.wheel], built.modules, self.job.build.target, self.timeout)


@dataclass(frozen=True)
class _Splits:
    links: list[Link] = field(default_factory=list)
    foreign: list[ForeignType] = field(default_factory=list)
    twins: list[Link] = field(default_factory=list)


def isolate(builds: ProjectBuilds, isolation: Isolation) -> tuple[TaggedWheel, list[Finding]]:
    asked = TagPolicy(builds.job.recipe.name, isolation.scope.value, isolation.groups, isolation.keep)
    if isolation.scope is Scope.NONE:
        return builds.build(TagPolicy(asked.distribution, asked.scope)), []
    built, scripts = _first_build(builds, asked), builds.sources.scripts
    links = splits.helper_links(entangled(built.modules, built.policy))
    if not splits.may_group(links, isolation):
        return built, link_findings(links, built.modules, asked, regrouped=False)
    policy = corrected(built.modules, splits.grouped(built.policy, links))
    if policy != built.policy:
        built = builds.build(policy)
    found = _Splits()
    if all(finding.severity is not Severity.ERROR for finding in prove(built.modules, built.policy, scripts)):
        found = _find_splits(builds, built)
        links += found.links
        if not splits.may_group(found.links, isolation):
            return built, link_findings(links, built.modules, asked, regrouped=False)
        if found.links:
            built = builds.build(splits.grouped(built.policy, found.links))
    return built, [
        *prove(built.modules, built.policy, scripts),
        *foreign_findings(found.foreign, built.modules, built.policy),
        *link_findings(links, built.modules, asked, regrouped=True),
        *twin_findings(found.twins, built.modules, built.policy),
    ]


def _first_build(builds: ProjectBuilds, policy: TagPolicy) -> TaggedWheel:
    try:
        return builds.build(policy)
    except BuildError as error:
        if "PYBIND11_COMPILER_TYPE" not in error.output or "redefin" not in error.output:
            raise
    # The sources define the macro, and the project treats warnings as errors. Its own ids must then pass the proof.
    built = builds.build(TagPolicy(policy.distribution, Scope.NONE.value))
    return replace(built, policy=replace(policy, distribution=built.policy.distribution))


def _find_splits(builds: ProjectBuilds, built: TaggedWheel) -> _Splits:
    """The bytes and an import say whether a type may be split. Only then is the project built again for a survey."""
    modules = built.modules
    if not any(module.marks and module.types for module in modules):
        return _Splits()
    pairs = {(one.name, other.name) for one, other in splits.apart(modules)}
    report = builds.imported(built)
    dependencies = [str(built.output.wheel)] if built.inventory.distributions[0].requires else []
    elsewhere = types_elsewhere(modules, binding_binaries(builds.job.build.target, [dependencies, builds.beside]))
    links = [Link(*pair, f"derives a class from one of {pair[1]}") for pair in report.inherits if pair in pairs]
    suspected, foreign, twins = splits.suspected_links(modules, "a debug build would tell more, but it failed"), [], []
    if suspected or elsewhere or report.unbound or report.is_blind:
        survey, failure = _survey(builds, built)
        surveyed = {name for users in survey for name in users.split(",")}
        unsurveyed = [module for module in modules if module.marks and module.name not in surveyed]
        links += splits.surveyed_links(modules, survey)
        links += [link for link in suspected if not {link.user, link.owner} <= surveyed]
        foreign = surveyed_foreign(modules, survey, elsewhere, report.unknown_bases)
        foreign += suspected_foreign(
            unsurveyed, modules, elsewhere, report, "a debug build would tell more, but it failed"
        )
        twins = splits.local_twins(modules, survey)
        if failure and report.is_blind and not foreign and not links:
            why = "its modules cannot be imported here, and a debug build of it fails"
            message = f"cannot tell whether isolation breaks {builds.job.recipe.name}: {why}"
            raise BuildError(
                message,
                "Fix either one, or list the modules in `keep` under [tool.coimport.isolation].",
                failure.output,
            )
    if report.failure and pairs and not links and not foreign:
        links = _links_by_trial(builds, built, report.failure)
    return _Splits(links, foreign, twins)


def _survey(builds: ProjectBuilds, built: TaggedWheel) -> tuple[splits.Survey, BuildError | None]:
    try:
        return splits.read_survey(builds.run(built.policy, survey=True).wheel), None
    except BuildError as error:  # some code compiles only when it is optimised
        return {}, error


def _links_by_trial(builds: ProjectBuilds, built: TaggedWheel, failure: str) -> list[Link]:
    """The modules fail to import for no reason found. If one id for all cures that, isolation was the reason."""
    if failure.startswith("ModuleNotFoundError"):
        return []
    links = splits.all_linked([module for module in built.modules if module.marks], failure)
    return links if links and not builds.imported(builds.build(splits.grouped(built.policy, links))).failure else []
