"""`coimport isolate`: makes the isolation part of a project's own build."""

from dataclasses import dataclass
from pathlib import Path

from coimport.build.recipe import read_recipe
from coimport.config.documents import dig, read_toml
from coimport.errors import UsageError
from coimport.isolation.modules import binding_modules
from coimport.isolation.permanent import Define, cmake_block, meson_lines, setuptools_lines, with_block
from coimport.isolation.subjects import BuiltWheel
from coimport.support.files import rewrite


@dataclass(frozen=True)
class Lines:
    file: Path  # where they belong
    text: str


def lines_for(project: Path, built: BuiltWheel) -> Lines | None:
    """Write the lines that give the project's own build the ids of `built`. None if no module needs any."""
    defines = []
    for module in binding_modules(built.wheel, built.inventory):
        tag = built.policy.tag_for(module.name)
        if tag and module.marks:
            defines.append(Define(module.name, tag, is_nanobind=not module.ids))
    if not defines:
        return None
    backend = read_recipe(project).backend
    if backend == "mesonpy":
        return Lines(project / "meson.build", meson_lines(defines))
    if "scikit_build_core" not in backend:
        return Lines(project / "setup.py", setuptools_lines(defines))
    kinds = {define.tag: define.is_nanobind for define in defines}
    targets = [Define(name, tag, kinds[tag]) for name, tag in built.target_tags.items() if tag in kinds]
    folder = dig(read_toml(project / "pyproject.toml"), "tool", "scikit-build", "cmake", "source-dir") or "."
    return Lines(project / folder / "CMakeLists.txt", cmake_block(targets))


def apply_lines(lines: Lines) -> bool:
    """Put the lines into their file, and say whether it had to change."""
    if lines.file.name != "CMakeLists.txt":
        raise UsageError(f"--apply cannot edit {lines.file.name}", "Run without --apply, and add the lines by hand.")
    before = lines.file.read_bytes()
    after = with_block(before, lines.text)
    if after == before:
        return False
    rewrite(lines.file, after)
    return True
