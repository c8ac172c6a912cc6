"""Builds a wheel once, and reuses it for as long as nothing that went into it has changed."""

import dataclasses
import functools
import json
import os
from pathlib import Path

from coimport.build.builder import Builder, Job
from coimport.build.inputs import outside_inputs, stamps
from coimport.build.sources import Sources, read_sources, script_inputs
from coimport.build.staging import stage
from coimport.errors import BuildError
from coimport.support import cache, progress
from coimport.support.files import digest_of, file_sha256, write_json
from coimport_buildcfg.request import PACKAGE, Request

_RECORD = "inputs.json"
_TAGS = "tags.json"
_SHAPING_MODULES = ("cross", "host", "inputs", "msvc", "staging", "toolchains")


def provide_wheel(builder: Builder, job: Job, request: Request, sources: Sources) -> Path:
    def surroundings(requires: tuple[str, ...], outside: list[str]) -> dict[str, object]:
        tools = digest_of(builder.fingerprint(job, requires))
        return {"requires": list(requires), "tools": tools, "outside": stamps(outside)}

    def is_current(entry: Path) -> bool:
        record = json.loads((entry / _RECORD).read_bytes())
        return bool(record == surroundings(tuple(record["requires"]), record["outside"]))

    def fill(entry: Path) -> None:
        progress.announce(f"{'surveying' if request.survey else 'building'} {job.recipe.name} for {job.build.id}")
        work = entry.resolve() / "w"  # short, for the sake of Windows' limit on paths
        try:
            copy = stage(sources, work / "s")
            if read_sources(sources.root).digest != sources.digest:
                raise BuildError(f"{sources.root} changed while it was being copied", "Run again.")
            output = builder.build(job, request, copy, work)
            outside = outside_inputs(output.read, sources, copy, work)
            write_json(entry / _RECORD, surroundings(output.requires, outside))
            write_json(entry / _TAGS, output.tags)
            os.replace(output.wheel, entry / output.wheel.name)
        finally:
            cache.remove(work)

    key = digest_of(
        type(builder).__name__,
        job,
        dataclasses.asdict(request),
        sources.digest,
        script_inputs(sources, job.recipe.has_dynamic_version),
        builder.fingerprint(job, ()),
        _own_code(),
    )
    return next(cache.entry("builds", key[:20], fill, is_current=is_current).glob("*.whl"))


def tags_by_target(wheel: Path) -> dict[str, str]:
    """For a wheel from `provide_wheel`: the tag that each CMake target was given."""
    return dict(json.loads(wheel.with_name(_TAGS).read_bytes()))


@functools.cache
def _own_code() -> str:
    files = [path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".cmake")]
    files += [Path(__file__).with_name(f"{name}.py") for name in _SHAPING_MODULES]
    return digest_of([file_sha256(path) for path in files])
