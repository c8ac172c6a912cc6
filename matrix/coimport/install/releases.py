"""Which releases of a package could be installed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from coimport.install.requirements import Item, Requirements
from coimport.install.resolve import requirements_file, target_arguments
from coimport.install.uv import TARGET_VARIABLES, run_uv, uv_error
from coimport.model.targets import Target

_CONSIDERED = re.compile(rb"(?<=Selecting: )[\w.-]+==\S+")


def releases_of(requirement: str | Item, target: Target, options: Sequence[str] = ()) -> list[Version]:
    """Those in the requirement's range that have a wheel for `target`, oldest first.

    `options` are those of a requirements file. Yanked releases and pre-releases count where pip would take them.
    """
    item = Item.parse(requirement) if isinstance(requirement, str) else requirement
    wanted = Requirements((replace(item, text=item.name + item.specifier, hashes=()),), tuple(options))
    # uv cannot list releases. Told that each has an impossible dependency, it considers them all, and downloads none.
    impossible = {"dependency-metadata": [{"name": item.name, "requires-dist": [f"{item.name}<0"]}]}
    with requirements_file(wanted) as file:
        arguments = (str(file), "--only-binary=:all:", "--verbose", *target_arguments(target))
        variables = TARGET_VARIABLES | {"RUST_LOG": "uv_resolver=debug"}
        finished = run_uv("pip", "compile", *arguments, env=variables, settings=impossible, watch=_CONSIDERED)
    said = replace(finished, output=re.sub(r"(?m)^DEBUG .*\n", "", finished.output))
    if "No solution found" not in said.output or "could not be queried" in said.output:
        raise uv_error(said, f"list the releases of {item.name}")
    versions = {Version(found.partition("==")[2]) for found in finished.matches}
    return sorted(SpecifierSet(item.specifier).filter(versions))
