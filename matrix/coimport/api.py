"""`coimport check`, `coimport why` and `coimport scan`, as functions."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from coimport.errors import UsageError
from coimport.model.results import Result
from coimport.model.targets import Platform
from coimport.plan.selection import Selection

StrPath = str | os.PathLike[str]
PlatformName = Literal["linux", "windows", "macos"]


def check(
    *items: StrPath,
    requirements: Iterable[StrPath] = (),
    env: StrPath | None = None,
    python: StrPath | None = None,
    platform: PlatformName | None = None,
    imports: Iterable[str] = (),
    exercises: Mapping[str, StrPath] | None = None,
    preload: Iterable[StrPath] = (),
    repeat: int = 1,
    timeout: float = 60.0,
    contracts: bool = False,
    fix: StrPath | None = None,
    vary: str | None = None,
    since: StrPath | None = None,
) -> Result:
    """Installs `items`, runs their code in fresh processes, and names the cause of any failure.

    Each item is a requirement, a wheel or a folder of wheels. Raises `UsageError` for bad input, and
    `IncompleteError` when nothing could be run.
    """
    from coimport.checks.options import CheckOptions
    from coimport.commands import check as command

    options = CheckOptions(
        imports=(imports,) if isinstance(imports, str) else tuple(imports),
        exercises={module: Path(path) for module, path in (exercises or {}).items()},
        preload=_paths(preload),
        repeat=repeat,
        timeout=timeout,
        contracts=contracts,
        fix=None if fix is None else Path(fix),
    )
    selection = _selection(items, requirements, env, python, platform)
    if vary and since:
        raise UsageError("vary and since are two different searches", "Leave one of them out.")
    if since:
        from coimport.commands.since import since as compared

        return compared(selection, options, Path(since))
    if vary:
        from coimport.commands.vary import vary as varied

        return varied(selection, options, vary)
    return command.check(selection, options)


def why(
    *command: StrPath | Iterable[StrPath],
    timeout: float | None = None,
    repeat: int = 1,
    once: bool = False,
    fix: StrPath | None = None,
) -> Result:
    """Runs a command here, and again under experiments if it fails. Give its words one by one, or as a list."""
    from coimport.commands.why import WhyOptions, why

    words = [os.fspath(word) for each in command for word in ([each] if isinstance(each, str | os.PathLike) else each)]
    return why(words, WhyOptions(timeout, repeat, once, None if fix is None else Path(fix)))


def scan(
    *items: StrPath,
    requirements: Iterable[StrPath] = (),
    env: StrPath | None = None,
    python: StrPath | None = None,
    platform: PlatformName | None = None,
) -> Result:
    """Reads `items` or an environment for hazards, and runs none of their code."""
    from coimport.commands import scan as command

    return command.scan(_selection(items, requirements, env, python, platform))


def _paths(paths: Iterable[StrPath]) -> tuple[Path, ...]:
    return (Path(paths),) if isinstance(paths, str | os.PathLike) else tuple(map(Path, paths))


def _selection(
    items: Iterable[StrPath],
    requirements: Iterable[StrPath],
    env: StrPath | None,
    python: StrPath | None,
    platform: str | None,
) -> Selection:
    if platform not in (None, *Platform):
        raise UsageError(f"{platform!r} is not a platform", f"Choose one of {', '.join(Platform)}.")
    return Selection(
        tuple(os.fspath(item) for item in items),
        _paths(requirements),
        None if env is None else os.fspath(env),
        None if python is None else os.fspath(python),
        None if platform is None else Platform(platform),
    )
