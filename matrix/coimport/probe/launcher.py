"""Prepares one run: its folder, its variables, and the request that `standalone/` reads."""

import atexit
import functools
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.hosts.base import Host, Launch
from coimport.hosts.terminal import Terminal
from coimport.model.environments import Environment
from coimport.model.scenarios import Experiment, Scenario
from coimport.probe.folders import overlay
from coimport.probe.instrument import Run, Setup
from coimport.probe.instruments import instruments_for
from coimport.probe.paths import Paths
from coimport.support import cache

RUNNING = "running"  # a file in the run's folder, until the last of its processes is gone
_STANDALONE = Path(__file__).with_name("standalone")
_RECORDERS = Path(__file__).with_name("recorder")
_NO_EXPERIMENT = Experiment("")
_SEARCH_PATHS = {"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"}


@dataclass(frozen=True)
class Launcher:
    environment: Environment
    host: Host
    paths: Paths
    preload: tuple[Path, ...]
    front: tuple[Path, ...]  # before site-packages on sys.path
    terminal: Terminal | None  # with one, a run keeps the user's own folder and variables

    def prepare(self, scenario: Scenario, folder: Path, timeout: float | None, mirror: Path | None) -> Launch:
        """Fill the run's own `folder`. `mirror` is the working folder for the user's exercises."""
        path, hook = self.host.path, folder / "hook"
        for name in ("hook", "logs", "work"):
            (folder / name).mkdir()
        (folder / RUNNING).touch()
        shutil.copyfile(_STANDALONE / "startup.py", hook / "sitecustomize.py")

        run = Run(scenario, self.host, folder, self.paths.shorten)
        setups = [instrument.set_up(run) for instrument in instruments_for(scenario)]
        watching = self._watching_variables(scenario, folder, setups)
        variables = dict(self.environment.variables) | watching | self._scenario_variables(scenario)
        python_path = self.host.path_separator.join(filter(None, [path(hook), self._users("PYTHONPATH")]))

        request = self._request(scenario, folder, timeout)
        request["folder"] = mirror and path(mirror)
        request["early_instruments"] = [setup.early_code for setup in setups if setup.early_code]
        request["instruments"] = [setup.code for setup in setups if setup.code]
        finding_the_hook = {"PYTHONPATH": python_path, "COIMPORT_HOOK": path(hook)}
        request["for_children"] = self._variables_for_children([*watching, "COIMPORT_PROBE"]) | finding_the_hook
        (hook / "request").write_text(ascii(request), "ascii")

        as_is = self.terminal is not None
        if scenario.command is None:
            words = [path(self.environment.python), path(_STANDALONE / "startup.py"), path(hook)]
            variables["COIMPORT_PROBE"] = path(hook)
            return Launch(words, variables, folder / "work", timeout, as_is=as_is)
        variables |= finding_the_hook
        variables.update(scenario.command.variables)
        where = Path.cwd() if as_is else folder / "work"
        return Launch(scenario.command.words, variables, where, timeout, as_is=as_is, terminal=self.terminal)

    @property
    def _recorder(self) -> Path | None:
        return _RECORDERS / self.host.recorder if self.host.recorder else None

    def _users(self, variable: str) -> str:
        """Return the user's own value of a variable that coimport adds to, where a run keeps those."""
        return os.environ.get(variable, "") if self.terminal else ""

    def _watching_variables(self, scenario: Scenario, folder: Path, setups: Sequence[Setup]) -> dict[str, str]:
        """Return those that load the recorder and switch on the instruments."""
        variables: dict[str, str] = {}
        libraries = self._recorder_to_preload(scenario, folder)
        for setup in setups:
            variables |= setup.variables
            for library in setup.libraries:
                link = folder / library.name
                link.symlink_to(library)
                if _fits_ld_preload(link):
                    libraries.append(str(link))
        if libraries:
            variables["LD_PRELOAD"] = " ".join([self._users("LD_PRELOAD"), *libraries]).strip()
        return variables

    def _recorder_to_preload(self, scenario: Scenario, folder: Path) -> list[str]:
        """Name the recorder in a way that LD_PRELOAD can hold: by a link, if need be from the working folder."""
        if not self._recorder or not self.host.preloads:
            return []
        link = folder / "coimport-recorder.so"
        link.symlink_to(self._recorder)
        if scenario.command and _fits_ld_preload(self._recorder):  # a job may outlive the link
            return [str(self._recorder)]
        if _fits_ld_preload(link):
            return [str(link)]
        if scenario.command:  # which may change its working folder
            return []
        return [f"../{link.name}"]

    def _scenario_variables(self, scenario: Scenario) -> dict[str, str]:
        is_users_command = self.terminal is not None and scenario.command is not None
        variables = {}
        if scenario.seed is not None and not is_users_command:
            variables["PYTHONHASHSEED"] = str(scenario.seed)
        if scenario.apart:
            variables |= self._without_search_paths()
        if scenario.experiment:
            variables.update(scenario.experiment.variables)
        if not is_users_command:  # so that the environment itself is never written to
            variables["PYTHONPYCACHEPREFIX"] = self.host.path(cache.folder("bytecode"))
        return variables

    def _variables_for_children(self, watching: Sequence[str]) -> dict[str, str]:
        """Return what the probe sets once it has started, so that its children get only the hook. "" unsets one."""
        variables = dict.fromkeys(watching, "")
        if "LD_PRELOAD" in variables:
            variables["LD_PRELOAD"] = self._users("LD_PRELOAD")
        return variables

    def _without_search_paths(self) -> dict[str, str]:
        """Take this machine's folders off the loader's paths, but for those of the interpreter itself."""
        home = self.environment.interpreter.executable.resolve().parent.parent
        variables = {}
        for name in _SEARCH_PATHS & os.environ.keys():
            folders = [folder for folder in os.environ[name].split(":") if Path(folder).resolve() == home / "lib"]
            variables[name] = ":".join(folders)
        return variables

    def _request(self, scenario: Scenario, folder: Path, timeout: float | None) -> dict[str, object]:
        path, experiment = self.host.path, scenario.experiment or _NO_EXPERIMENT
        front = list(self.front)
        if experiment.files:
            front.insert(0, overlay(self.paths.sites, experiment))
            self.paths.add_overlay(front[0])
        exercises = []
        for exercise in scenario.exercises:
            file = path(Path(exercise.path)) if exercise.path else f"<exercise for {exercise.module}>"
            exercises.append((exercise.module, exercise.source, file))
        return {
            "logs": path(folder / "logs"),
            "standalone": path(_STANDALONE),
            "recorder": self._recorder and path(self._recorder),
            "watch_frees": self.host.forgives_bad_frees,
            "timeout": timeout,
            "is_command": scenario.command is not None,
            "sites": [path(site) for site in (*front, *self.environment.site_dirs)],
            "front": [path(site) for site in front],
            "installed": scenario.command.installed if scenario.command else (),
            "stand_ins": scenario.stand_ins,
            "experiment": experiment.code,
            "preload": [] if experiment.skips_preload else [path(library) for library in self.preload],
            "order": scenario.order,
            "optional": scenario.optional,
            "exercises": exercises,
            "unload": scenario.unload and path(self.paths.locate(scenario.unload)),
            "ending": scenario.ending.value,
            "works_first": scenario.works_first,
            "is_apart": bool(scenario.apart or scenario.only),
            "load": scenario.load and path(self.paths.locate(scenario.load)),
            "forks": scenario.forks,
            "turn": path(_turn_file("lock")) if takes_turns(scenario) else None,
            "last_turn": path(_turn_file("last")) if takes_turns(scenario) else None,
            "running": path(folder / RUNNING),
        }


def users_scripts(scenario: Scenario) -> list[str]:
    """List the source of the user's own exercises. No other has a use for the user's folder."""
    return [exercise.source for exercise in scenario.exercises if exercise.path]


def takes_turns(scenario: Scenario) -> bool:
    """Say whether it must wait for other runs, since the user's exercises may hold a fixed port or a lock file."""
    return not scenario.command and bool(users_scripts(scenario))


def _fits_ld_preload(path: Path) -> bool:
    return not re.search(r"[\s:]", str(path))


def _turn_file(kind: str) -> Path:
    """Make the file that a probe locks while it runs the user's exercises, or the one that names the last to do so."""
    with _turn_file_lock:
        return _new_turn_file(kind)


_turn_file_lock = threading.Lock()


@functools.cache
def _new_turn_file(kind: str) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="coimport-turn-", suffix=f".{kind}")
    os.close(descriptor)
    atexit.register(cache.remove, Path(name))
    return Path(name)
