"""The builders by name, and what each needs of this machine."""

from coimport.build.builder import Builder
from coimport.build.cibuildwheel import CibuildwheelBuilder
from coimport.build.host import HostBuilder
from coimport.errors import MissingToolError
from coimport.model.targets import Build

BUILDERS: dict[str, Builder] = {"host": HostBuilder(), "cibuildwheel": CibuildwheelBuilder()}


def missing_for(build: Build, builder: str) -> MissingToolError | None:
    """Quick, and downloads nothing. The hint says how to add what is missing."""
    return BUILDERS[builder].missing(build)
