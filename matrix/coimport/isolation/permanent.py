"""The lines that give a project's own build the ids that coimport would, and their place in a CMakeLists.txt."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from coimport.errors import UsageError

_BEGIN, _END = "# coimport isolate: begin", "# coimport isolate: end"
_BLOCK = re.compile(rf"(?ms)^{_BEGIN}.*?^{_END}[^\r\n]*".encode())


@dataclass(frozen=True)
class Define:
    """For one module, or one CMake target."""

    name: str
    tag: str
    is_nanobind: bool

    @property
    def macro(self) -> tuple[str, str]:
        return ("NB_DOMAIN", self.tag) if self.is_nanobind else ("PYBIND11_COMPILER_TYPE", f'"_{self.tag}"')


def cmake_block(defines: Sequence[Define]) -> str:
    targets: Mapping[str, list[str]] = defaultdict(list)
    for define in defines:
        targets["=".join(define.macro)].append(define.name)
    lines = [f"{_BEGIN} (`coimport isolate --apply` rewrites these lines)"]
    for macro, names in targets.items():
        lines += [f"foreach(isolated_target {' '.join(names)})", "  if(TARGET ${isolated_target})"]
        lines += [f"    target_compile_definitions(${{isolated_target}} PRIVATE {macro})", "  endif()", "endforeach()"]
    return "\n".join([*lines, _END])


def setuptools_lines(defines: Sequence[Define]) -> str:
    lines = []
    for define in defines:
        lines += [f"# in the Extension {define.name}", f"define_macros=[{define.macro!r}],"]
    return "\n".join(lines)


def meson_lines(defines: Sequence[Define]) -> str:
    lines = []
    for define in defines:
        name, value = define.macro
        lines += [f"# in the extension_module of {define.name}", f"cpp_args: ['-D{name}={value}'],"]
    return "\n".join(lines)


def with_block(script: bytes, block: str) -> bytes:
    """Put `block` in place of an earlier one, or else at the end. The script's encoding and line ends stay."""
    newline = b"\r\n" if b"\r\n" in script else b"\n"
    data = block.encode().replace(b"\n", newline)
    if b"\0" in script or script.count(_BEGIN.encode()) != len(_BLOCK.findall(script)):
        raise UsageError(
            f'CMakeLists.txt is not UTF-8, or has "{_BEGIN}" without its end', "Fix the file, and run again."
        )
    if _BLOCK.search(script):
        return _BLOCK.sub(lambda _: data, script, count=1)
    if not script.endswith(b"\n"):
        script += newline
    return script + newline + data + newline
