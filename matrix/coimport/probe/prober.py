"""Starts one run of a scenario under the watcher, and reads back what happened."""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.errors import MissingToolError
from coimport.hosts.base import Exit, Host, Launch
from coimport.hosts.choose import host_for
from coimport.hosts.terminal import Terminal
from coimport.model.environments import Environment
from coimport.model.scenarios import Attempt, Experiment, Scenario, Status
from coimport.model.targets import Platform
from coimport.probe.folders import Mirrors, overlay
from coimport.probe.watchdog import Watchdog, logs_in
from coimport.support import cache

_STANDALONE = Path(__file__).with_name("standalone")
_RECORDERS = Path(__file__).with_name("recorder")
_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where|Non-code object")
_NO_EXPERIMENT = Experiment("")


@dataclass(frozen=True)
class Recording:
    """What one run left behind."""

    exit: Exit
    folder: Path
    is_stuck: bool = False
    is_interrupted: bool = False

    @property
    def logs(self) -> list[Path]:
        return logs_in(self.folder / "logs")


class Prober:
    """Safe to use from several threads."""

    def __init__(
        self,
        environment: Environment,
        timeout: float | None = 60.0,
        preload: Sequence[Path] = (),
        *,
        elsewhere: Mapping[Path, str] | None = None,
        front: Sequence[Path] = (),
        terminal: Terminal | None = None,
        host: Host | None = None,
    ) -> None:
        """`elsewhere` names the binaries outside site-packages, and `front` goes before it on sys.path.

        With a `terminal`, everything runs in the user's own folder and variables.
        """
        self.environment, self.timeout, self.preload = environment, timeout, tuple(preload)
        self.elsewhere, self.front, self.terminal = dict(elsewhere or {}), tuple(front), terminal
        self.host = host or host_for(environment)
        self.jobs = self.host.jobs
        self._sites = [*self.front, *environment.site_dirs]
        self._short = {
            form.as_posix(): path for file, path in self.elsewhere.items() for form in (file, file.resolve())
        }
        self._mirrors = Mirrors()
        self.shorten = functools.cache(self._shorten)

    def with_front(self, site: Path) -> "Prober":
        return Prober(
            self.environment,
            self.timeout,
            self.preload,
            elsewhere=self.elsewhere,
            front=[site],
            terminal=self.terminal,
            host=self.host,
        )

    def run(self, scenario: Scenario, timeout: float | None = None) -> Attempt:
        attempt = self._run(scenario, timeout)
        if attempt.status is not Status.PASS and not self.terminal and _DAMAGED_BYTECODE.search(attempt.text):
            cache.remove(cache.folder("bytecode"))
            return self._run(scenario, timeout)
        return attempt

    def _run(self, scenario: Scenario, timeout: float | None) -> Attempt:
        try:
            with self.record(scenario, timeout) as recording:
                return self.judge(scenario, recording)
        except MissingToolError as error:
            return Attempt(Status.NOT_STARTED, detail=error.message)

    @contextlib.contextmanager
    def record(self, scenario: Scenario, timeout: float | None = None) -> Iterator[Recording]:
        # Only a user's own exercise has a use for the user's folder.
        has_use = any(exercise.path for exercise in scenario.exercises)
        with (
            tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch,
            self._mirrors.borrowed() if has_use else contextlib.nullcontext() as mirror,
        ):
            folder, timeout = Path(scratch), timeout or self.timeout
            has_own_pids = self.environment.interpreter.target.platform is not Platform.WINDOWS
            watchdog = Watchdog(folder / "logs", has_own_pids=has_own_pids, has_deadline=timeout is not None)
            launch = replace(self._prepare(scenario, folder, timeout, mirror), watched=watchdog.processes)
            exit = self.host.run(replace(launch, is_hung=watchdog.is_hung))
            yield Recording(exit, folder, watchdog.is_stuck, bool(self.terminal and self.terminal.is_interrupted))

    def judge(self, scenario: Scenario, recording: Recording) -> Attempt:
        from coimport.probe.bindings import read_bindings
        from coimport.probe.events import read_logs
        from coimport.probe.outcome import judge_run

        attempt = judge_run(read_logs(recording.logs, self.shorten), recording.exit, scenario, self.locate)
        traces = recording.folder.glob("bindings.*") if scenario.traced else ()
        sites = "|".join(re.escape(f"{site.as_posix()}/") for site in self._sites) or "$^"
        return replace(
            attempt,
            detail=re.sub(sites, "", attempt.detail),
            bindings=tuple(dict.fromkeys(each for path in traces for each in read_bindings(path, self.shorten))),
            is_stuck=recording.is_stuck,
            is_interrupted=recording.is_interrupted,
        )

    def _prepare(self, scenario: Scenario, folder: Path, timeout: float | None, mirror: Path | None) -> Launch:
        path, command, hook = self.host.path, scenario.command, folder / "hook"
        for made in (hook, folder / "logs", folder / "work"):
            made.mkdir()
        shutil.copyfile(_STANDALONE / "startup.py", hook / "sitecustomize.py")
        as_is = self.terminal is not None
        own = {name: os.environ.get(name, "") if as_is else "" for name in ("PYTHONPATH", "LD_PRELOAD")}
        separator = ";" if self.environment.interpreter.target.platform is Platform.WINDOWS else ":"
        watching = {"PYTHONPATH": separator.join(filter(None, [path(hook), own["PYTHONPATH"]]))}
        loading = self._loader_variables(scenario, folder, own["LD_PRELOAD"])
        variables = loading | dict((scenario.experiment or _NO_EXPERIMENT).variables)
        if not (as_is and command):  # so that the environment itself is never written to
            variables["PYTHONPYCACHEPREFIX"] = path(cache.folder("bytecode"))
        request = self._request(scenario, folder, timeout) | {"folder": mirror and path(mirror)}
        request["for_children"] = {name: own.get(name, "") for name in loading} | watching
        (hook / "request").write_text(ascii(request), "ascii")
        if command is None:
            words = [path(self.environment.python), path(_STANDALONE / "probe.py"), path(hook / "request")]
            return Launch(words, variables, folder / "work", timeout, as_is=as_is)
        variables |= watching | {"COIMPORT_HOOK": path(hook)} | dict(command.variables)
        where = Path.cwd() if as_is else folder / "work"
        return Launch(command.words, variables, where, timeout, as_is=as_is, terminal=self.terminal)

    def _loader_variables(self, scenario: Scenario, folder: Path, preloaded: str) -> dict[str, str]:
        variables, recorder = {}, self._recorder()
        if recorder and recorder.suffix == ".so":
            # LD_PRELOAD cannot hold a space or a colon, so it names a link, if need be from the working folder.
            (link := folder / "coimport-recorder.so").symlink_to(recorder)
            if not re.search(r"[\s:]", str(link)):
                variables["LD_PRELOAD"] = f"{preloaded} {link}".strip()
            elif not scenario.command:
                variables["LD_PRELOAD"] = f"{preloaded} ../{link.name}".strip()
        if scenario.traced and self.environment.interpreter.target.platform is Platform.LINUX:
            variables |= {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(folder / "bindings")}
        return variables

    def _request(self, scenario: Scenario, folder: Path, timeout: float | None) -> dict[str, object]:
        path, recorder, experiment = self.host.path, self._recorder(), scenario.experiment or _NO_EXPERIMENT
        front = list(self.front)
        if experiment.files:
            front.insert(0, overlay([*self.front, *self.environment.site_dirs], experiment))
            self._sites = list(dict.fromkeys([front[0], *self._sites]))
        return {
            "logs": path(folder / "logs"),
            "standalone": path(_STANDALONE),
            "recorder": recorder and path(recorder),
            "watch_frees": self.host.forgives_bad_frees,
            "timeout": timeout,
            "is_command": scenario.command is not None,
            "sites": [path(site) for site in (*front, *self.environment.site_dirs)],
            "front": [path(site) for site in front],
            "installed": scenario.command.installed if scenario.command else (),
            "stand_ins": scenario.stand_ins,
            "experiment": experiment.code,
            "preload": [path(library) for library in self.preload if not experiment.skips_preload],
            "order": scenario.order,
            "optional": scenario.optional,
            "exercises": [
                (each.module, each.source, path(Path(each.path)) if each.path else f"<exercise for {each.module}>")
                for each in scenario.exercises
            ],
            "unload": scenario.unload and path(self.locate(scenario.unload)),
            "ending": scenario.ending.value,
            "tests_translators": scenario.tests_translators,
        }

    def _recorder(self) -> Path | None:
        target = self.environment.interpreter.target
        if os.environ.get("COIMPORT_NO_RECORDER") or target.libc:
            return None
        return next(_RECORDERS.glob(f"{target.platform}-{target.arch}.*"), None)

    def locate(self, library: str) -> Path:
        """The file behind a path as `shorten` gives it."""
        candidates = [file for file, path in self.elsewhere.items() if path == library]
        candidates += [site / library for site in (*self.front, *self.environment.site_dirs)]
        return next((path for path in candidates if path.exists()), Path(library))

    def _shorten(self, path: str) -> str:
        local = os.path.normpath(self.host.local(path)).replace(os.sep, "/") if path else ""
        sites = (f"{form.as_posix()}/" for site in self._sites for form in (site, _resolved(site)))
        site = next((site for site in sites if local.lower().startswith(site.lower())), None)
        if site and self.environment.interpreter.target.platform is Platform.WINDOWS:
            return _spelt_as_on_disk(Path(site), local[len(site) :])
        return local[len(site) :] if site else self._short.get(local, local)


_resolved = functools.cache(Path.resolve)


def _spelt_as_on_disk(folder: Path, relative: str) -> str:
    """Windows names a DLL in the letter case of whoever asked for it."""
    path = folder
    for part in relative.split("/"):
        names = os.listdir(path) if path.is_dir() else []
        path /= part if part in names else next((name for name in names if name.lower() == part.lower()), part)
    return path.relative_to(folder).as_posix()
