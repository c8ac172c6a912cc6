"""Starts one run of a scenario under the watcher, and reads back what happened."""

import contextlib
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.errors import MissingToolError
from coimport.hosts.base import Exit, Host
from coimport.hosts.choose import host_for
from coimport.hosts.terminal import Terminal
from coimport.model.attempts import Attempt, Status
from coimport.model.environments import Environment
from coimport.model.faults import Obstacle
from coimport.model.scenarios import Scenario
from coimport.probe.instrument import Run
from coimport.probe.instruments import instruments_for
from coimport.probe.launcher import RUNNING, Launcher, takes_turns, users_scripts
from coimport.probe.mirrors import mirrors_here
from coimport.probe.paths import Paths
from coimport.probe.watchdog import Watchdog, logs_in
from coimport.support import cache

_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where|Non-code object")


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
        self.paths = Paths(self.host, [*self.front, *environment.site_dirs], self.elsewhere)
        self._launcher = Launcher(environment, self.host, self.paths, self.preload, self.front, terminal)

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
        """Run it once. Only a failure of coimport's own making is thrown away and run again."""
        attempt = self._run_with_its_files(scenario, timeout)
        if attempt.status is not Status.PASS and not self.terminal and _DAMAGED_BYTECODE.search(attempt.text):
            cache.remove(cache.folder("bytecode"))
            attempt = self._run(scenario, timeout)
        for instrument in instruments_for(scenario):
            reading = instrument.reading(attempt)
            if reading is not None and instrument.may_have_interfered(attempt, reading):
                return self._run(replace(scenario, is_gentle=True), timeout)
        return attempt

    def _run_with_its_files(self, scenario: Scenario, timeout: float | None) -> Attempt:
        """Start again if an exercise asked for a file of the user's that its mirror had left out."""
        if not users_scripts(scenario):
            return self._run(scenario, timeout)
        mirrors = mirrors_here()
        while True:
            taken = mirrors.names_taken()
            attempt = self._run(scenario, timeout)
            if not attempt.error or not mirrors.take_what_was_missed(attempt.error.message, taken):
                return attempt

    def _run(self, scenario: Scenario, timeout: float | None) -> Attempt:
        try:
            with self.record(scenario, timeout) as recording:
                return self.judge(scenario, recording)
        except MissingToolError as error:
            return Attempt(Status.NOT_STARTED, how=Obstacle(error.message))

    @contextlib.contextmanager
    def record(self, scenario: Scenario, timeout: float | None = None) -> Iterator[Recording]:
        scripts = users_scripts(scenario)
        with (
            tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch,
            mirrors_here().borrowed(scripts) if scripts else contextlib.nullcontext() as mirror,
        ):
            folder, timeout = Path(scratch), timeout or self.timeout
            watchdog = Watchdog(folder / "logs", self.host, deadline=timeout)
            launch = self._launcher.prepare(scenario, folder, timeout, mirror)
            launch = replace(launch, watched=watchdog.processes, ended=watchdog.ended, spawned=watchdog.spawned)
            if timeout and takes_turns(scenario):  # the watchdog knows how long it had to wait
                launch = replace(launch, timeout=timeout * (self.jobs + 1))
            exit = self.host.run(replace(launch, is_hung=watchdog.is_hung))
            (folder / RUNNING).unlink(missing_ok=True)
            exit = replace(exit, seconds=max(exit.seconds - watchdog.queued, 0.0))
            yield Recording(exit, folder, watchdog.is_stuck, bool(self.terminal and self.terminal.is_interrupted))

    def judge(self, scenario: Scenario, recording: Recording) -> Attempt:
        # Imported late, so that `why` starts the user's command sooner.
        from coimport.probe.events import read_logs
        from coimport.probe.judge_run import judge_run

        logs = read_logs(recording.logs, self.paths.shorten, self.paths.shorten_within)
        attempt = judge_run(logs, recording.exit, scenario, self.locate)
        attempt = replace(
            attempt, seed=scenario.seed or 0, is_stuck=recording.is_stuck, is_interrupted=recording.is_interrupted
        )
        run = Run(scenario, self.host, recording.folder, self.paths.shorten)
        for instrument in instruments_for(scenario):
            reading = instrument.read(run, logs)
            attempt = replace(attempt, readings={**attempt.readings, instrument.name: reading})
            attempt = instrument.judge(attempt, reading)
        return attempt

    def locate(self, library: str) -> Path:
        return self.paths.locate(library)
