"""Runs a builder on a fresh copy of the sources. Nothing can know all that a build reads, so every run builds."""

import dataclasses
import hashlib
import os
import threading
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path

from coimport.build.builder import Builder, Job, Output
from coimport.build.cibuildwheel import CibuildwheelBuilder
from coimport.build.host import HostBuilder
from coimport.build.sources import Sources
from coimport.build.staging import stage
from coimport.errors import BuildError, MissingToolError
from coimport.model.targets import Build
from coimport.support import cache, progress
from coimport.support.files import digest_of
from coimport_buildcfg.request import Request

BUILDERS: dict[str, Builder] = {"host": HostBuilder(), "cibuildwheel": CibuildwheelBuilder()}

_built_in_this_run: dict[str, Output] = {}
_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)


def missing_for(build: Build, builder: str) -> MissingToolError | None:
    """Quick, and downloads nothing. The hint says how to add what is missing."""
    return BUILDERS[builder].missing(build)


def build_once(builder: Builder, job: Job, request: Request, sources: Sources) -> Output:
    # The folder's name is short for Windows' sake, and the same in every run, since binaries can hold their paths.
    key = digest_of(type(builder).__name__, job, dataclasses.asdict(request))

    def fill(entry: Path) -> None:
        purpose = ", to see which C++ types its modules share" if request.survey else ""
        progress.announce(f"building {job.recipe.name} for {job.build.id}{purpose}")
        work, skipped = entry.resolve() / "w", list[str]()
        try:
            output = builder.build(job, request, stage(sources, work / "s", skipped), work)
            log = "".join(skipped) + output.log
            _built_in_this_run[key] = dataclasses.replace(output, wheel=_kept(output.wheel), log=log)
        except BuildError as error:
            error.log, error.output = "".join(skipped) + error.log, "".join(skipped[:3]) + error.output
            raise
        finally:
            cache.remove(work)

    with _locks[key]:
        if key not in _built_in_this_run:
            cache.entry("builds", key[:8], fill, is_current=lambda _: False)
    return _built_in_this_run[key]


def _kept(wheel: Path) -> Path:
    """A wheel that differs from an earlier one only in its files' times gives way to it, so its environments stay."""
    digest = hashlib.sha256(f"{wheel.name} {os.environ.get('SOURCE_DATE_EPOCH')}".encode())
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                digest.update(f"\0{member.filename}\0{member.external_attr}\0{member.file_size}\0".encode())
                with archive.open(member) as file:
                    while chunk := file.read(1 << 20):
                        digest.update(chunk)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BuildError(
            f"the build made a damaged wheel, {wheel.name}: {error}", "Check the project's build backend."
        ) from error
    return cache.entry("wheels", digest.hexdigest()[:32], lambda entry: wheel.rename(entry / wheel.name)) / wheel.name
