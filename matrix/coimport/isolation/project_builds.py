"""The builds of one project for one target, which differ only in their ids."""

from dataclasses import dataclass, field, replace

from coimport.build.builder import Builder, Job, Output, ProjectTestsError
from coimport.build.building import build_once
from coimport.build.sources import Sources
from coimport.errors import BuildError
from coimport.isolation.modules import Module, binding_modules
from coimport.isolation.survey import Survey, read_survey
from coimport.model.binaries import Inventory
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
    builder: Builder
    job: Job
    sources: Sources
    logs: list[str] = field(default_factory=list)

    def build(self, policy: TagPolicy) -> TaggedWheel:
        failed_tests = None
        try:
            output = self._run(policy, "the wheel")
        except ProjectTestsError as error:  # perhaps over a split type, which only the wheel can show
            output, failed_tests = self._run(policy, "the wheel, without tests", runs_tests=False), error
        inventory = self._read(output)
        policy = replace(policy, distribution=inventory.distributions[0].name)
        return TaggedWheel(policy, output, inventory, tuple(binding_modules(output.wheel, inventory)), failed_tests)

    def survey(self, policy: TagPolicy) -> Survey:
        purpose = "without optimisation, to see which C++ types its modules share"
        return read_survey(self._run(policy, purpose, survey=True).wheel)

    def _run(self, policy: TagPolicy, purpose: str, *, survey: bool = False, runs_tests: bool = True) -> Output:
        recipe = self.job.recipe
        request = Request(policy, recipe.backend, recipe.backend_path, recipe.install_dir, survey)
        heading = f"==== coimport: build {len(self.logs) + 1} of {recipe.name} for {self.job.build.id}: {purpose}\n"
        try:
            output = build_once(self.builder, replace(self.job, runs_tests=runs_tests), request, self.sources)
        except BuildError as error:
            self.logs.append(heading + error.log)
            raise
        self.logs.append(heading + output.log)
        return output

    def _read(self, output: Output) -> Inventory:
        inventory = read_wheels([output.wheel])
        if inventory.unreadable:
            gap = inventory.unreadable[0]
            raise BuildError(f"the wheel that {self.job.recipe.name} built is damaged: {gap.message}", gap.hint)
        wanted = self.job.build.target.platform
        for binary in inventory.binaries:
            if binary.module and binary.platform is not wanted:
                message = f"{binary.path} was built for {binary.platform}, not {wanted}"
                raise BuildError(message, f"Build it on {wanted}.")
        return inventory
