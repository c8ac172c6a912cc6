"""Runs one scenario inside the interpreter under test: `python probe.py REQUEST`."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import describe, facts_of, flush_output
    from coimport.probe.standalone.process_state import signals
    from coimport.probe.standalone.watcher import Watcher
else:
    from event_log import describe, facts_of, flush_output
    from process_state import signals
    from watcher import Watcher

ENDING_MESSAGE = "the uncaught exception that this scenario ends with"
ASYNC_OR_GENERATOR = 0x20 | 0x80 | 0x200


class Probe:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.watcher = Watcher(request, is_probe=True)
        self.log, self.view = self.watcher.log, self.watcher.view
        self.pid = os.getpid()
        self.imported: list[str] = []
        self.namespaces: list[dict[str, Any]] = []
        self.raised: list[str] = []
        atexit.register(self.namespaces.clear)

    def run(self) -> None:
        for library in self.request["preload"]:
            self.step("preload", library, self.preload)
        self.log("started", pid=self.pid)
        self.watcher.apply_experiment()
        for module in self.request["order"]:
            self.step("import", module, self.import_module)
        self.view.call("imported")
        self.watcher.test_translators()
        for exercise in self.request["exercises"]:
            self.step("exercise", exercise[0], self.exercise, *exercise[1:])
        if self.request["unload"]:
            self.step("unload", self.request["unload"], self.unload)
        if self.request["ending"] == "released":
            self.step("exercise", "", self.release)
        atexit.register(self.log, "atexit")

    def step(self, phase: str, name: str, action: Any, *arguments: str) -> None:
        self.log("begin", phase=phase, module=name)
        self.raised = []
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
        self.log("step", ids=self.view.binding_ids(), raised=self.raised)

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
            sys.path.insert(0, os.path.dirname(path))
        code, called = compile(source, path, "exec", dont_inherit=True), set()

        def trace(frame: Any, event: str, argument: Any) -> Any:
            if frame.f_globals is not namespace:
                return None
            frame.f_trace_lines = False
            called.add(frame.f_code.co_name)
            if event == "exception" and len(self.raised) < 200:
                self.raised.append(f"{argument[0].__name__} at line {frame.f_lineno}")
            return trace

        sys.settrace(trace)
        try:
            try:
                exec(code, namespace)
            except SystemExit as ending:
                if ending.code not in (0, None) or os.getpid() != self.pid:
                    raise
            if not run_uncalled_tests(namespace, called):
                self.log("idle", module=module)
        finally:
            sys.settrace(None)
        if self.request["ending"] == "daemon-thread":
            repeat_in_daemon_thread(code, dict(namespace))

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


def run_uncalled_tests(namespace: dict[str, Any], called: set[str]) -> bool:
    """Runs the tests of a file that only defines them. False if it has tests, and none could run."""
    own = {name: each for name, each in namespace.items() if getattr(type(each), "__module__", "") == "builtins"}
    own = {name: each for name, each in own.items() if getattr(each, "__module__", None) == "__main__"}
    tests: list[Any] = [
        (None, name, each) for name, each in own.items() if name.startswith("test") and hasattr(each, "__code__")
    ]
    for owner in (each for each in own.values() if isinstance(each, type)):
        if owner.__name__.startswith("Test") or hasattr(owner, "skipTest"):
            tests += [(owner, name, each) for name, each in vars(owner).items() if name.startswith("test")]
    if not tests or any(name in called for _, name, _ in tests):
        return True
    return any([run_test(*test) for test in tests])  # noqa: C419 (all of them must run)


def run_test(owner: Any, name: str, test: Any) -> bool:
    code = getattr(test, "__code__", None)
    if not code or code.co_flags & ASYNC_OR_GENERATOR or hasattr(test, "pytestmark"):
        return False
    if code.co_argcount - len(test.__defaults__ or ()) > bool(owner):  # it wants pytest's fixtures
        return False
    try:
        if hasattr(owner, "skipTest"):
            sys.modules["unittest"].TestSuite([owner(name)]).debug()
        else:
            test(*([owner()] if owner else []))
    except BaseException as error:
        if type(error).__name__ not in ("Skipped", "SkipTest"):
            raise
        return False
    return not getattr(owner, "__unittest_skip__", False)


def repeat_in_daemon_thread(code: Any, namespace: dict[str, Any]) -> None:
    import threading
    import time

    def repeat() -> None:
        namespace["coimport_note"] = lambda key, value: None
        while True:
            exec(code, namespace)

    threading.Thread(target=repeat, daemon=True).start()
    time.sleep(0.2)


def main() -> None:
    with open(sys.argv.pop(), encoding="ascii") as file:
        request = eval(file.read(), {})  # written by coimport; json and ast would load more into the process
    del sys.path[0]
    # Packages run code in `__main__`, and delete names there.
    sys.modules["_coimport_probe"] = sys.modules["__main__"]
    new_script("")
    for name, value in request["for_children"].items():
        os.environ.pop(name, None)
        os.environ.update({name: value} if value else {})
    if signals.getsignal(signals.SIGINT) == signals.SIG_IGN:  # as a background job inherits it
        signals.signal(signals.SIGINT, signals.default_int_handler)
    if request["folder"]:
        os.chdir(request["folder"])
    probe = Probe(request)
    try:
        probe.run()
    except Exception as error:  # the packages' errors are caught at each step, so this is no verdict on them
        probe.log("broken", error=describe(error))
        raise
    probe.end(request["ending"])


if __name__ == "__main__":
    main()
