"""A stable-ABI wheel that calls what its oldest Python does not guarantee."""

from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding
from coimport.rules.evidence.needs import must_load
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan import paths
from coimport.scan.policies import stable_abi
from coimport.scan.symbols import has_name
from coimport.scan.wheel_file import WheelFile


def too_new_functions(wheel: WheelFile) -> Iterator[Finding]:
    if "abi3" not in wheel.tags.abis or not wheel.tags.minors:
        return
    oldest = wheel.tags.minors[0]
    too_new: dict[Binary, list[str]] = {}
    for binary in wheel.binaries:
        if paths.python_of(binary.path) is None and (names := _added_after(oldest, binary, wheel)):
            too_new[binary] = names
    if not too_new:
        return
    essential = [binary for binary in too_new if must_load(wheel, binary)]
    blamed = essential or list(too_new)
    names = too_new[blamed[0]]
    newest = max(stable_abi()[name] for name in names)
    message = (
        f"{blamed[0].path} in {wheel.name} uses {listed(names)}, and so needs the stable ABI of Python 3.{newest}."
    )
    message += f" The wheel installs on 3.{oldest}."
    yield wheel_fault(RULE, wheel, message, blamed, is_certain=bool(essential))


def _added_after(minor: int, binary: Binary, wheel: WheelFile) -> list[str]:
    names = []
    for imported in binary.symbols.imports.values():
        for name in imported.split("\n"):
            if name.startswith(("Py", "_Py")) and stable_abi().get(name, 0) > minor:
                names.append(name)
    # A wheel may bring its own copy of a function for the Pythons that lack it.
    return [name for name in sorted(names) if not _exports(wheel, name)]


def _exports(wheel: WheelFile, name: str) -> bool:
    return any(has_name(binary.symbols.exports, name) for binary in wheel.binaries)


RULE = Rule(
    "abi3-tag-too-old",
    summary="A stable-ABI wheel uses a function that is newer than its tag",
    mechanism="The tag and `Requires-Python` name the oldest Python that installs the wheel. A function that joined "
    "the stable ABI later may be absent there, and then the import fails.",
    example="A `cp38-abi3` wheel calls PyType_GetName, which is new in Python 3.11.",
    today="Use a newer Python.",
    maintainers="Compile with Py_LIMITED_API set to the tag's version, or raise the tag.",
    in_wheel=too_new_functions,
)
