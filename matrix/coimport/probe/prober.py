"""Starts the probe for one scenario."""

import functools
import os
import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import MissingToolError
from coimport.hosts.base import Launch
from coimport.hosts.choose import host_for
from coimport.model.environments import Environment
from coimport.model.scenarios import Attempt, Scenario, Status
from coimport.model.targets import Depth, Platform
from coimport.probe.bindings import read_bindings
from coimport.probe.events import read_log
from coimport.probe.outcome import judge_process
from coimport.support import cache
from coimport.support.parallel import cores

_PROBE = Path(__file__).with_name("standalone") / "probe.py"
_RECORDERS = Path(__file__).with_name("recorder")
_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where|Non-code object")


class Prober:
    """Safe to use from several threads."""

    def __init__(self, environment: Environment, timeout: float = 60.0, preload: Sequence[Path] = ()) -> None:
        self.environment, self.timeout, self.preload = environment, timeout, tuple(preload)
        self.host = host_for(environment)
        # A process under Wine spends much of its time waiting for Wine's server.
        self.jobs = cores() + (2 if environment.interpreter.depth is Depth.WINE else 0)
        self._sites = [f"{form.as_posix()}/" for site in environment.site_dirs for form in (site, site.resolve())]
        self._sites_in_text = re.compile("|".join(rf"{re.escape(site)}[^\s:]*" for site in self._sites) or "$^")
        self._bytecode = cache.folder("bytecode")  # so that the environment itself is never written to
        self.shorten = functools.cache(self._shorten)

    def run(self, scenario: Scenario, timeout: float | None = None) -> Attempt:
        attempt = self._run(scenario, timeout or self.timeout)
        if attempt.status is not Status.PASS and _DAMAGED_BYTECODE.search(attempt.detail + attempt.output):
            cache.remove(self._bytecode)
            return self._run(scenario, timeout or self.timeout)
        return attempt

    def _run(self, scenario: Scenario, timeout: float) -> Attempt:
        with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            try:
                exit = self.host.run(self._prepare(scenario, folder, timeout))
            except MissingToolError as error:
                return Attempt(Status.NOT_STARTED, detail=error.message)
            log = read_log((folder / "log").read_bytes(), self.shorten)
            attempt = judge_process(
                log, exit, scenario, self.shorten, self.locate, unloading=not (folder / "sentinel").exists()
            )
            if scenario.traced:
                attempt = replace(attempt, bindings=read_bindings(folder / f"bindings.{log.pid}", self.shorten))
            return replace(attempt, detail=self._sites_in_text.sub(lambda path: self.shorten(path[0]), attempt.detail))

    def _prepare(self, scenario: Scenario, folder: Path, timeout: float) -> Launch:
        path, recorder = self.host.path, self._recorder()
        private = {}
        if recorder and recorder.suffix == ".so":
            # LD_PRELOAD cannot hold a space or a colon, so it names a link in the working folder.
            (folder / "coimport-recorder.so").symlink_to(recorder)
            private["LD_PRELOAD"] = "./coimport-recorder.so"
        if scenario.traced and self.environment.interpreter.target.platform is Platform.LINUX:
            private |= {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(folder / "bindings")}
        request = {
            "log": path(folder / "log"),
            "sentinel": path(folder / "sentinel"),
            "recorder": recorder and path(recorder),
            "wine": self.environment.interpreter.depth is Depth.WINE,
            "private_variables": list(private),
            # Only a user's own exercise has a use for the user's folder.
            "folder": path(Path.cwd()) if any(exercise.path for exercise in scenario.exercises) else None,
            "preload": [path(library) for library in self.preload if scenario.preloaded],
            "separated": scenario.separated,
            "order": scenario.order,
            "optional": scenario.optional,
            "exercises": [
                (each.module, each.source, path(Path(each.path)) if each.path else f"<exercise for {each.module}>")
                for each in scenario.exercises
            ],
            "unload": scenario.unload and path(self.locate(scenario.unload)),
            "ending": scenario.ending.value,
            "traced": scenario.traced,
        }
        (folder / "request").write_text(ascii(request), "ascii")
        for name in ("log", "sentinel"):
            (folder / name).touch()
        command = [path(self.environment.python), path(_PROBE), path(folder / "request")]
        return Launch(command, {"PYTHONPYCACHEPREFIX": path(self._bytecode), **private}, folder, timeout)

    def _recorder(self) -> Path | None:
        target = self.environment.interpreter.target
        if os.environ.get("COIMPORT_NO_RECORDER") or (target.platform is Platform.LINUX and not _has_glibc()):
            return None
        return next(_RECORDERS.glob(f"{target.platform}-{target.arch}.*"), None)

    def locate(self, library: str) -> Path:
        """The file behind a path as `shorten` gives it."""
        candidates = [site / library for site in self.environment.site_dirs]
        return next((path for path in candidates if path.exists()), Path(library))

    def _shorten(self, path: str) -> str:
        local = os.path.normpath(self.host.local(path)).replace(os.sep, "/") if path else ""
        site = next((site for site in self._sites if local.lower().startswith(site.lower())), None)
        if site and self.environment.interpreter.target.platform is Platform.WINDOWS:
            return _spelt_as_on_disk(Path(site), local[len(site) :])
        return local[len(site or "") :]


def _spelt_as_on_disk(folder: Path, relative: str) -> str:
    """Windows names a DLL in the letter case of whoever asked for it."""
    path = folder
    for part in relative.split("/"):
        names = os.listdir(path) if path.is_dir() else []
        path /= part if part in names else next((name for name in names if name.lower() == part.lower()), part)
    return path.relative_to(folder).as_posix()


@functools.cache
def _has_glibc() -> bool:
    return platform.libc_ver(sys.executable)[0] == "glibc"
