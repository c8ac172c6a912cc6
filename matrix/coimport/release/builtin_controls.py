"""Runs small faulty modules through the host, the probe and the judge, to prove that this machine sees their faults."""

import functools
from pathlib import Path

from coimport.engine.runs import Runs
from coimport.gate.controls import builtin_objections
from coimport.hosts.base import Host
from coimport.install.environments import provide_environment
from coimport.model import builtin_controls as known
from coimport.model.attempts import Attempt, Status
from coimport.model.binaries import Inventory
from coimport.model.builtin_controls import BuiltinControl
from coimport.model.environments import Interpreter
from coimport.model.faults import Misuse
from coimport.model.findings import Finding, Gap, Severity, Verdict
from coimport.model.results import ControlRecord
from coimport.model.scenarios import Exercise, Scenario
from coimport.probe import standalone
from coimport.probe.prober import Prober
from coimport.support import cache, progress
from coimport.support.files import digest_of
from coimport.support.parallel import parallel_map

_CRASH_ON_IMPORT = """
import ctypes, os
if os.name == "nt":  # ctypes would catch an access violation in this thread
    kernel32 = ctypes.CDLL("kernel32")
    kernel32.CreateThread(None, ctypes.c_size_t(0), ctypes.CDLL("ucrtbase").strlen, None, 0, None)
    kernel32.Sleep(20000)
else:
    ctypes.CDLL(None).strlen(None)
"""
_CRASH_AT_EXIT = """
import ctypes, os
if os.name == "nt":
    runtime = ctypes.CDLL("ucrtbase")
    runtime._crt_atexit(runtime.abort)
else:
    libc = ctypes.CDLL(None)
    libc.__cxa_atexit(libc.abort, None, None)
"""
# The parent ignores the exit code, so only the child's own log can tell.
_CHILD_CRASH = f"""
import os, subprocess, sys
code = "import os; os.abort()" if os.name == "nt" else {_CRASH_AT_EXIT!r}
subprocess.run([getattr(sys, "_base_executable", sys.executable), "-c", code])
"""
_SOURCES = {
    known.CRASH_ON_IMPORT: _CRASH_ON_IMPORT,
    known.CRASH_AT_EXIT: _CRASH_AT_EXIT,
    known.CHILD_CRASH: _CHILD_CRASH,
    known.HANG: "import time\ntime.sleep(40)\n",
}
_MISUSE = Path(standalone.__file__).with_name("misuse_after_teardown.py")
_DEADLINE = 120.0
_DEADLINES_FOR_THE_HANG = (0.4, 2.0, 8.0, 30.0)  # a busy machine may not have reached the import by the first


@functools.cache
def run_builtin_controls(interpreter: Interpreter) -> tuple[tuple[ControlRecord, ...], tuple[Gap, ...]]:
    """Runs them once for each interpreter, with no package installed. Each gap is a fault that went unseen."""
    progress.announce(f"the built-in controls for {interpreter.target}")
    prober = Prober(provide_environment(interpreter, []), front=[_modules()])
    without_recorder = not prober.host.recorder
    controls = known.builtin_controls(interpreter.target, without_recorder=without_recorder)
    attempts = parallel_map(lambda control: _attempt(control, prober), controls, len(controls))
    records = []
    for control, attempt in zip(controls, attempts, strict=True):
        records.append(_record(control, attempt, prober.host))
    gaps = builtin_objections(records, interpreter.target, without_recorder=without_recorder)
    return tuple(records), tuple(gaps)


def _modules() -> Path:
    files = {f"{_module_of(control)}.py": source for control, source in _SOURCES.items()}

    def fill(folder: Path) -> None:
        for name, source in files.items():
            (folder / name).write_text(source, "utf-8")

    return cache.entry("controls", digest_of(files)[:12], fill)


def _module_of(control: BuiltinControl) -> str:
    return control.name.replace("builtin:", "coimport_control_").replace("-", "_")


def _attempt(control: BuiltinControl, prober: Prober) -> Attempt:
    scenario = Scenario((_module_of(control),))
    if control is known.USE_AFTER_TEARDOWN:
        scenario = Scenario((), (Exercise(_module_of(control), _MISUSE.read_text("utf-8")),))
    for deadline in _DEADLINES_FOR_THE_HANG if control is known.HANG else [_DEADLINE]:
        attempt = prober.run(scenario, deadline)
        was_too_soon = attempt.status in (Status.NOT_STARTED, Status.HANG) and attempt.phase is None
        if not was_too_soon:
            break
    runs = Runs.judged(prober, Inventory())
    runs.add(scenario, attempt)
    return runs.outcome(scenario).attempt


def _record(control: BuiltinControl, attempt: Attempt, host: Host) -> ControlRecord:
    if not attempt.status.is_fault:
        verdict = Verdict.PASS if attempt.status is Status.PASS else Verdict.INCOMPLETE
        return ControlRecord(control.name, control.rule, verdict, as_stated=False)
    is_alike = (attempt.status, attempt.within) == (control.status, control.within)
    is_in_phase = not control.phases or attempt.phase in control.phases
    lacking = _what_the_recorder_missed(control, attempt) if host.recorder else ""
    as_stated = is_alike and is_in_phase and not lacking
    message = f"{attempt.detail}, with {lacking}" if lacking else attempt.detail
    finding = Finding(control.rule if as_stated else "fails-alone", Severity.ERROR, message, phase=attempt.phase)
    return ControlRecord(control.name, control.rule, Verdict.FAIL, as_stated, (finding,))


def _what_the_recorder_missed(control: BuiltinControl, attempt: Attempt) -> str:
    if control is known.USE_AFTER_TEARDOWN:
        return "" if isinstance(attempt.how, Misuse) else "no word from the guard"
    if attempt.status is Status.CRASH and not attempt.stacks:
        return "no stack from the recorder"
    return ""
