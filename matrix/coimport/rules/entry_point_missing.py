"""A file that is meant as an extension module, and that Python cannot start."""

from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding
from coimport.rules.evidence.needs import load_roots
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.scan import paths
from coimport.scan.facts import module_without_entry
from coimport.scan.wheel_file import WheelFile


def modules_without_entry(wheel: WheelFile) -> Iterator[Finding]:
    for binary in wheel.binaries:
        module = paths.import_name(binary.path)
        if module and not binary.module and _is_meant_as_module(binary, module, wheel):
            entry = f"PyInit_{module.rpartition('.')[2]}"
            message = f"{binary.path} in {wheel.name} exports no {entry}, so Python cannot import it."
            yield wheel_fault(RULE, wheel, message, [binary])


def _is_meant_as_module(binary: Binary, module: str, wheel: WheelFile) -> bool:
    if not paths.is_named_like_module(binary.path) and not module_without_entry(binary):
        return False
    if module not in wheel.code.modules and wheel.code.imports_of(module):
        return True
    # Build tools give a module's suffix to plain libraries too, which are then linked to or opened by hand.
    is_library = len(load_roots(wheel, binary)) > 1 or wheel.code.opens(binary.name)
    return paths.is_named_like_module(binary.path) and bool(module_without_entry(binary)) and not is_library


RULE = Rule(
    "entry-point-missing",
    summary="An extension module lacks the function that Python calls to start it",
    mechanism="Python imports NAME by calling the exported function PyInit_NAME. It is lost when the file is renamed, "
    "or when a linker script or a visibility flag hides it.",
    example="`_core` is renamed to `_native` in CMakeLists.txt, and the source still says `PYBIND11_MODULE(_core, m)`.",
    today="Use another release. If the package loads the file by hand, list it under `excused`.",
    maintainers="Give the module one name in the source and in the build, and export its PyInit_ function.",
    in_wheel=modules_without_entry,
)
