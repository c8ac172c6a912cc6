"""Gives each target of a build its tag, as the text of a header that is forced into its sources."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.request import Request
from coimport_buildcfg.tags import mark_of, module_tag, target_tag

SURVEY_LABEL = "coimport-survey:"
_EXTENSION = re.compile(r"(\w+)(\.(?:cp|abi3|pypy|graalpy)[\w-]*)?\.(so|pyd)")


@dataclass(frozen=True)
class BuildTarget:
    name: str
    is_module: bool
    module: str | None = None  # the import name, as far as the build system knows it
    links: Sequence[str] = ()


def is_extension(file_name: str) -> bool:
    """Say whether a file is named like an extension module. A plain `libx.so` is a helper library."""
    found = _EXTENSION.fullmatch(file_name)
    if not found:
        return False
    _, abi_tag, suffix = found.groups()
    return bool(abi_tag) or suffix == "pyd" or not file_name.startswith("lib")


def import_name(path: str) -> str:
    """Name the module at a path relative to site-packages."""
    *names, file_name = (part for part in re.split(r"[\\/]", path) if part not in ("", "."))
    stem = file_name.partition(".")[0]
    if stem != "__init__":
        names.append(stem)
    return ".".join(names)


def headers_for(targets: Sequence[BuildTarget], request: Request) -> dict[str, str]:
    """Write the text of each target's header, by the target's name."""
    by_name = {target.name: target for target in targets}
    users: dict[str, list[BuildTarget]] = {name: [] for name in by_name}
    for target in targets:
        if target.is_module:
            for name in _reached(target, by_name, set()):
                users[name].append(target)
    return {target.name: _header(target, users[target.name], request) for target in targets}


def _header(target: BuildTarget, users: Sequence[BuildTarget], request: Request) -> str:
    """Give a target the tag of the modules that it goes into.

    If theirs differ it gets its own, and the wheel then shows whether that mattered: most helpers hold no binding code.
    """
    policy = request.policy
    names, tags = [], set()
    for user in users:
        name = _true_name(user, policy)
        names.append(name)
        tags.add(_tag(user, name, policy))
    if len(tags) == 1:
        (tag,) = tags
    else:
        owner = policy.renames.get(mark_of(target_tag(policy.distribution, target.name)))
        tag, names = _tag(target, owner, policy), names or [owner]
    modules = [name for name in names if name]
    header = _defines(tag, overrule=any(map(policy.overrules, modules)))
    if request.survey:
        header += _survey_lines(modules)
    return header


def write_header(path: Path, text: str) -> None:
    if not path.is_file() or path.read_text("utf-8") != text:  # a new time stamp would make a second pass rebuild all
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def compile_flags(header: Path, msvc: bool, survey: bool) -> list[str]:
    if msvc:
        include, unoptimised = [f"/FI{header}"], ["/Od", "/Ob0", "/GL-", "/bigobj", "/WX-"]
    else:
        include, unoptimised = ["-include", str(header)], ["-O0", "-fno-lto", "-w"]
    return include + unoptimised if survey else include


def _reached(target: BuildTarget, by_name: Mapping[str, BuildTarget], seen: set[str]) -> Iterator[str]:
    seen.add(target.name)
    yield target.name
    for name in target.links:
        if name in by_name and name not in seen and not by_name[name].is_module:
            yield from _reached(by_name[name], by_name, seen)


def _true_name(target: BuildTarget, policy: TagPolicy) -> str | None:
    """Find a module's import name. An earlier build may have shown that the build system has it wrong."""
    for tag in (target_tag(policy.distribution, target.name), module_tag(policy.distribution, target.module or "")):
        if mark_of(tag) in policy.renames:
            return policy.renames[mark_of(tag)]
    return target.module


def _tag(target: BuildTarget, module: str | None, policy: TagPolicy) -> str | None:
    if module or policy.scope == "none" or (policy.scope == "wheel" and not policy.keep):
        return policy.tag_for(module or "")
    return target_tag(policy.distribution, target.name)


def _defines(tag: str | None, overrule: bool) -> str:
    if tag is None:
        return "/* This target keeps the default id. */\n"
    macros = {"PYBIND11_COMPILER_TYPE": f'"_{tag}"', "NB_DOMAIN": tag}
    form = "#undef {0}\n#define {0} {1}\n" if overrule else "#ifndef {0}\n#define {0} {1}\n#endif\n"
    return "".join(form.format(*macro) for macro in macros.items())


def _survey_lines(modules: Sequence[str]) -> str:
    """Labels each object file with the modules that it goes into, and keeps nanobind's functions from vanishing."""
    return f"""#ifndef COIMPORT_SURVEY
#define COIMPORT_SURVEY
#ifdef __GNUC__
#define always_inline unused
__attribute__((used)) static
#else
__declspec(selectany)
#endif
char coimport_survey[] = "{SURVEY_LABEL}{",".join(modules)};";
#endif
"""
