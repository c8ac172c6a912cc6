"""Runs one scenario inside the interpreter under test. `startup.py` starts it."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import describe, facts_of, flush_output
    from coimport.probe.standalone.exercise_code import LISTENER, compile_telling
    from coimport.probe.standalone.exercise_folders import ExerciseFolders
    from coimport.probe.standalone.exercise_tests import (
        line_that_did_not_mean_it,
        needs_pytest,
        run_test,
        tests_in,
        was_called,
    )
    from coimport.probe.standalone.exercise_trace import ExerciseTrace, Listener, Tracer
    from coimport.probe.standalone.library_hooks import FAILED_TESTS
    from coimport.probe.standalone.process_state import signals
    from coimport.probe.standalone.watcher import Watcher
else:
    from event_log import describe, facts_of, flush_output
    from exercise_code import LISTENER, compile_telling
    from exercise_folders import ExerciseFolders
    from exercise_tests import line_that_did_not_mean_it, needs_pytest, run_test, tests_in, was_called
    from exercise_trace import ExerciseTrace, Listener, Tracer
    from library_hooks import FAILED_TESTS
    from process_state import signals
    from watcher import Watcher

ENDING_MESSAGE = "the uncaught exception that this scenario ends with"


class Probe:
    current: Probe

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.watcher = Watcher(request, is_probe=True)
        self.log, self.view = self.watcher.log, self.watcher.view
        self.pid = os.getpid()
        self.imported: list[str] = []
        self.namespaces: list[dict[str, Any]] = []
        self.folders = ExerciseFolders(request["sites"] if request["is_apart"] else [])
        self.trace = ExerciseTrace()
        self.tracer = Tracer()
        self.may_run_at_exit = False  # an exercise's code
        atexit.register(self.namespaces.clear)
        atexit.register(self.finish_exercises)  # after their threads and their own handlers

    def run(self) -> None:
        self.watcher.path_files.stop()
        for library in self.request["preload"]:
            self.step("preload", library, self.preload)
        self.log("started", pid=self.pid)
        self.watcher.apply_experiment()
        first, waiting = self.request["works_first"], list(self.request["exercises"])
        if first:
            self.import_all(first)
            for exercise in self.request["exercises"]:
                if any(f"{module}.".startswith(f"{exercise[0]}.") for module in first):
                    waiting.remove(exercise)
                    self.run_exercise(*exercise)
        self.import_all([module for module in self.request["order"] if module not in first])
        self.view.call("imported")
        self.watcher.use_instruments()
        for exercise in waiting:
            self.run_exercise(*exercise)
        if self.request["load"]:
            self.step("import", self.request["load"], self.load)
        if self.request["forks"]:
            self.step("exercise", "", self.fork)
        if self.request["unload"]:
            self.step("unload", self.request["unload"], self.unload)
        if self.request["ending"] == "released":
            self.step("exercise", "", self.release)
        if self.may_run_at_exit:
            atexit.register(self.tracer.resume)
        atexit.register(self.log, "atexit")

    def import_all(self, modules: list[str]) -> None:
        folders = self.folders.withdraw()  # a partner's exercise may have run by now
        for module in modules:
            self.step("import", module, self.import_module)
        sys.path.extend(folders)

    def run_exercise(self, module: str, source: str, path: str) -> None:
        if not path.startswith("<"):
            self.wait_for_turn()
        self.step("exercise", module, self.exercise, source, path)

    def wait_for_turn(self) -> None:
        """Keep runs of a user's exercises apart, since one may hold a fixed port or lock file until it exits."""
        if self.request["turn"]:
            self.log("queued")
            self.view.lock_until_exit(self.request.pop("turn"))
            self.request["turn"] = None
            self.wait_for_stragglers()
            self.log("turn")

    def wait_for_stragglers(self) -> None:
        """The last run's children may outlive its lock. coimport deletes that run's marker when they are gone."""
        import time

        with open(self.request["last_turn"], "r+b") as file:
            marker = file.read()
            while marker and os.path.exists(marker):
                time.sleep(0.002)
            file.seek(0)
            file.truncate()
            file.write(os.fsencode(self.request["running"]))

    def step(self, phase: str, name: str, action: Any, *arguments: str) -> None:
        self.log("begin", phase=phase, module=name)
        self.trace = ExerciseTrace(name)
        try:
            action(name, *arguments)
        except BaseException as error:
            if os.getpid() != self.pid:  # an exercise's fork ends as a script's would
                raise
            if phase != "import" or name not in self.request["optional"]:
                self.finish_step()
                self.fail(error)
            self.log("skipped", module=name, error=describe(error))
        if os.getpid() != self.pid:
            sys.exit(0)
        self.finish_step()

    def finish_step(self) -> None:
        self.watcher.imports.notice_libraries()
        counts = self.trace.counts.copy()  # a thread may still add to it
        self.log("step", ids=self.view.binding_ids(), raised=self.trace.raised, counts=counts)

    def finish_exercises(self) -> None:
        for trace in self.tracer.stop():
            if trace.counts:
                self.log("thrown-by-exit", module=trace.module, counts=trace.counts.copy())

    def fail(self, error: BaseException) -> None:
        try:
            self.log("exited" if isinstance(error, SystemExit) else "raised", error=describe(error))
            facts = facts_of(error)
            self.log("traceback", **facts)
            sys.stderr.write(str(facts["stack"]))
            flush_output()
        finally:
            self.view.terminate(1)

    def preload(self, library: str) -> None:
        self.view.open_library(library, shared=True)

    def import_module(self, module: str) -> None:
        __import__(module)
        self.imported.append(module)

    def exercise(self, module: str, source: str, path: str) -> None:
        namespace = new_script(module)
        self.namespaces.append(namespace)
        tops = {name.partition(".")[0] for name in self.imported}
        namespace.update({top: sys.modules[top] for top in tops if top in sys.modules})
        namespace["coimport_note"] = lambda key, value: self.log("note", key=str(key), value=str(value))
        if not path.startswith("<"):
            namespace["__file__"], sys.argv = path, [path]
            self.folders.offer(os.path.dirname(path))
        code = compile(source, path, "exec", dont_inherit=True)
        self.may_run_at_exit |= any(isinstance(constant, type(code)) for constant in code.co_consts)
        if telling_code := compile_telling(source, path):
            self.trace.telling_file = path
            namespace[LISTENER] = Listener(self.trace, self.tracer, self.log)
        self.tracer.follow(namespace, self.trace)
        FAILED_TESTS.clear()
        try:
            try:
                exec(telling_code or code, namespace)
            except SystemExit as ending:
                if (ending.code not in (0, None) and not FAILED_TESTS) or os.getpid() != self.pid:
                    raise
                self.tell_if_cut_short(ending, source, path)
            if FAILED_TESTS:  # a runner only prints that
                raise AssertionError(f"the exercise ran tests that failed: {', '.join(FAILED_TESTS[:3])}")
            self.run_uncalled_tests(module, tests_in(namespace, code), source, path)
        finally:
            self.tracer.pause()
        if self.request["ending"] == "daemon-thread":
            repeat_in_daemon_thread(code, dict(namespace))

    def tell_if_cut_short(self, ending: BaseException, source: str, path: str) -> None:
        if line := line_that_did_not_mean_it(ending, source, path):
            self.log("cut-short", line=line)

    def run_uncalled_tests(self, module: str, tests: list[tuple[Any, str, Any]], source: str, path: str) -> None:
        """Run the tests that an exercise only defines, and tell of those that cannot be run without pytest."""
        called_itself = set(self.trace.called)
        did_something = not tests
        unrun = []
        for owner, name, test in tests:
            if was_called(owner, name, test, called_itself):
                did_something = True
            elif needs_pytest(owner, test):
                unrun.append((owner, name, test))
            elif skip := run_test(owner, name, test):
                self.tell_if_cut_short(skip, source, path)
            elif not getattr(owner, "__unittest_skip__", False):
                did_something = True
        for owner, name, test in unrun:
            if not was_called(owner, name, test, self.trace.called):  # or else another test used it as a helper
                self.log("unrun-test", name=name)
        if not did_something:
            self.log("idle", module=module)

    def load(self, library: str) -> None:
        self.view.open_library(library, shared=False)

    def fork(self, _: str) -> None:
        import mmap

        has_run = mmap.mmap(-1, 1)
        child = os.fork()
        if child == 0:
            has_run[0] = 1
            os._exit(0)
        try:
            status = os.waitpid(child, 0)[1]
        except ChildProcessError:  # a package ignores SIGCHLD, or has collected the status itself
            status = 0
        if os.WIFSIGNALED(status):
            raise ChildProcessError(f"a forked child died of signal {os.WTERMSIG(status)}")
        if os.WEXITSTATUS(status):
            raise ChildProcessError(f"a forked child ended with exit code {os.WEXITSTATUS(status)}")
        if not has_run[0]:
            raise ChildProcessError("a forked child ended in a fork handler")

    def unload(self, library: str) -> None:
        handle = self.view.open_library(library, shared=False)
        self.view.close_library(handle)
        name = os.path.basename(library).lower()
        if any(os.path.basename(path).lower() == name for path in self.view.libraries()):
            self.log("still-mapped")

    def release(self, _: str) -> None:
        import gc

        for namespace in reversed(self.namespaces):
            for name in reversed([name for name in namespace if not name.startswith("__")]):
                if not isinstance(namespace[name], type(sys)):
                    del namespace[name]
        gc.collect()

    def end(self, ending: str) -> None:
        self.log("completed")
        if ending == "abrupt":
            self.view.terminate(0)
        if ending == "sys-exit":
            sys.exit(0)
        if ending == "uncaught":
            raise RuntimeError(ENDING_MESSAGE)


def new_script(name: str) -> dict[str, Any]:
    """The namespace of a new `__main__`. It stays in sys.modules, to be cleared at shutdown as a script's is."""
    script = sys.modules["__main__"] = sys.modules[f"_coimport_script {name}"] = type(sys)("__main__")
    vars(script)["__builtins__"] = sys.modules["builtins"]
    return vars(script)


def repeat_in_daemon_thread(code: Any, namespace: dict[str, Any]) -> None:
    import threading
    import time

    def repeat() -> None:
        namespace["coimport_note"] = lambda key, value: None
        while True:
            exec(code, namespace)

    threading.Thread(target=repeat, daemon=True).start()
    time.sleep(0.2)


def prepare(request: dict[str, Any]) -> Probe:
    if signals.getsignal(signals.SIGINT) == signals.SIG_IGN:  # as a background job inherits it
        signals.signal(signals.SIGINT, signals.default_int_handler)
    if request["folder"]:
        os.chdir(request["folder"])
    probe = Probe.current = Probe(request)
    for name, value in request["for_children"].items():  # only now, since the recorder reads some as it starts
        os.environ.pop(name, None)
        if value:
            os.environ[name] = value
    return probe


def main() -> None:
    new_script("")  # packages run code in `__main__`, and delete names there
    probe = Probe.current
    try:
        probe.run()
    except Exception as error:  # the packages' errors are caught at each step, so this is no verdict on them
        probe.log("broken", error=describe(error))
        raise
    probe.end(probe.request["ending"])
