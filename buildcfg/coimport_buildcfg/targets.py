"""Gives each target of a build its tag, as the text of a header that is forced into its sources."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.request import Request
from coimport_buildcfg.tags import mark_of, target_tag

SURVEY_LABEL = "coimport-survey:"
_EXTENSION = re.compile(r"(\w+)(\.(?:cp|abi3|pypy|graalpy)[\w-]*)?\.(so|pyd)")


@dataclass(frozen=True)
class BuildTarget:
    name: str
    is_module: bool
    module: str | None = None  # the import name, as far as the build system knows it
    links: Sequence[str] = ()


def is_extension(file_name: str) -> bool:
    """A plain `libx.so` is a helper library."""
    found = _EXTENSION.fullmatch(file_name)
    return bool(found and (found[2] or found[3] == "pyd" or not file_name.startswith("lib")))


def import_name(path: str) -> str:
    """For a path relative to site-packages."""
    *packages, file_name = (part for part in re.split(r"[\\/]", path) if part not in ("", "."))
    stem = file_name.partition(".")[0]
    return ".".join(packages if stem == "__init__" else [*packages, stem])


def headers_for(targets: Sequence[BuildTarget], request: Request) -> dict[str, str]:
    """A helper library takes the tag of the modules that link it. If theirs differ it gets its own, and the wheel
    then shows whether that mattered: most helpers hold no binding code.
    """
    policy = request.policy
    by_name = {target.name: target for target in targets}
    users: dict[str, list[BuildTarget]] = {name: [] for name in by_name}
    for module in (target for target in targets if target.is_module):
        for name in _reached(module, by_name, set()):
            users[name].append(module)
    headers = {}
    for target in targets:
        modules = [_true_name(user, policy) for user in users[target.name]]
        tags = {_tag(user, module, policy) for user, module in zip(users[target.name], modules)}
        if len(tags) != 1:
            owner = policy.renames.get(mark_of(target_tag(policy.distribution, target.name)))
            modules, tags = modules or [owner], {_tag(target, owner, policy)}
        known = [module for module in modules if module]
        headers[target.name] = _defines(tags.pop(), any(map(policy.overrules, known)))
        if request.survey:
            headers[target.name] += _survey_lines(known)
    return headers


def write_header(path: Path, text: str) -> None:
    if not path.is_file() or path.read_text("utf-8") != text:  # a new time stamp would make a second pass rebuild all
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def compile_flags(header: Path, msvc: bool, survey: bool) -> list[str]:
    if msvc:
        return [f"/FI{header}", *(["/Od", "/Ob0", "/GL-", "/bigobj", "/WX-"] if survey else [])]
    return ["-include", str(header), *(["-O0", "-fno-lto", "-w"] if survey else [])]


def _reached(target: BuildTarget, by_name: Mapping[str, BuildTarget], seen: set[str]) -> Iterator[str]:
    seen.add(target.name)
    yield target.name
    for name in target.links:
        if name in by_name and name not in seen and not by_name[name].is_module:
            yield from _reached(by_name[name], by_name, seen)


def _true_name(target: BuildTarget, policy: TagPolicy) -> str | None:
    distribution = policy.distribution
    earlier = [target_tag(distribution, target.name), TagPolicy(distribution).tag_for(target.module or "")]
    return next(
        (policy.renames[mark_of(tag)] for tag in earlier if tag and mark_of(tag) in policy.renames), target.module
    )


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
