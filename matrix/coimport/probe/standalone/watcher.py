"""Follows one Python process, and each one that it forks or starts, whatever program it runs.

Whatever it loads before the packages could hide a fault, so it imports only what it must.
"""

from __future__ import annotations

import atexit
import faulthandler
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone import translators
    from coimport.probe.standalone.event_log import EventLog, facts_of
    from coimport.probe.standalone.imports import ImportWatch
    from coimport.probe.standalone.process_view import MACOS, WINDOWS, ProcessView
else:
    import translators
    from event_log import EventLog, facts_of
    from imports import ImportWatch
    from process_view import MACOS, WINDOWS, ProcessView

OWN_MODULES = ("watcher", "translators", "event_log", "imports", "process_view", "process_state", "library_hooks")
PARENT = "COIMPORT_PARENT"
PYTHON_STACK_REQUEST = 29 if MACOS else 58  # SIGINFO, or a real-time signal


class Watcher:
    def __init__(self, request: dict[str, Any], is_probe: bool = False) -> None:
        self.request = request
        for name in OWN_MODULES:  # the program may have modules of these names
            sys.modules[f"_coimport_{name}"] = sys.modules.pop(name)
        self.log = EventLog(request["logs"], is_probe)
        self.log(
            "process",
            parent=os.environ.get(PARENT),
            python=sys.executable,
            version=sys.version_info[:2],
            path=sys.path,
        )
        os.environ[PARENT] = os.path.basename(self.log.path)
        self.view = ProcessView(request, self.log.path)
        self.offer_python_stacks()
        if request["front"]:
            sys.path[:0] = request["front"]
        self.imports = ImportWatch(self.log, self.view)
        self.imports.start()
        self.watch_exceptions()
        self.watch_forks()
        self.steer_imports()
        atexit.register(self.before_finalization)  # first in, so last out

    def offer_python_stacks(self) -> None:
        """The recorder asks for them at a crash, and coimport at a hang."""
        file = os.open(self.log.path + ".stacks", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        if sys.platform != "win32":
            faulthandler.register(PYTHON_STACK_REQUEST, file)
            self.view.call("use_spare_stack")
        if not self.view.recorder or (WINDOWS and self.request["is_command"]):
            faulthandler.enable(file)
        if WINDOWS and self.request["is_command"] and self.request["timeout"]:
            faulthandler.dump_traceback_later(self.request["timeout"] * 0.8, file=file)

    def watch_exceptions(self) -> None:
        """Python only prints those that end a thread or an atexit handler."""
        unraisable = sys.unraisablehook

        def on_unraisable(arguments: Any) -> None:
            for word, what in (("atexit", "an atexit handler"), ("in thread", "a thread")):
                if word in (arguments.err_msg or "") and isinstance(arguments.exc_value, Exception):
                    self.log("incident", what=what, **facts_of(arguments.exc_value))
            unraisable(arguments)

        sys.unraisablehook = on_unraisable

    def watch_forks(self) -> None:
        parent: dict[str, object] = {}

        def before() -> None:
            try:
                parent.update(log=os.path.basename(self.log.path), size=os.path.getsize(self.log.path))
                parent["threads"] = len(os.listdir("/proc/self/task"))
            except OSError:
                pass

        def in_child() -> None:
            self.log.is_essential = False
            self.log.start()
            self.log("forked", pid=os.getpid(), **parent)
            self.view.continue_in(self.log.path)
            if not self.log.is_broken:
                self.offer_python_stacks()

        if sys.platform != "win32":
            os.register_at_fork(before=before, after_in_child=in_child)

    def steer_imports(self) -> None:
        installed, stand_ins = self.request["installed"], dict(self.request["stand_ins"])
        sites, machinery = self.request["sites"], sys.modules["_frozen_importlib_external"]

        def find_in(folders: list[str], name: str) -> Any:
            return machinery.PathFinder.find_spec(name, [os.path.join(each, *name.split(".")[:-1]) for each in folders])

        class Finder:
            def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
                if name in stand_ins:
                    return sys.modules["_frozen_importlib"].ModuleSpec(name, self)
                if name in installed:
                    return find_in(sites, name)
                is_test = name.rpartition(".")[2].startswith(("test", "conftest"))
                if is_test and name.startswith(tuple(f"{each}." for each in installed)):
                    # Tests may lie inside the package's sources, and be left out of the wheel.
                    return find_in([folder for folder in sys.path if folder not in sites], name)
                return None

            def create_module(self, spec: Any) -> None:
                return None

            def exec_module(self, module: Any) -> None:
                del sys.modules[module.__name__]  # the other build must not look loaded
                __import__(stand_ins[module.__name__])
                sys.modules[module.__name__] = sys.modules[stand_ins[module.__name__]]

        if installed or stand_ins:
            sys.meta_path.insert(0, Finder())

    def apply_experiment(self) -> None:
        if self.request["experiment"]:
            module = sys.modules["coimport_fix"] = type(sys)("coimport_fix")
            exec(compile(self.request["experiment"], "<frozen coimport_fix>", "exec", dont_inherit=True), vars(module))

    def test_translators(self) -> None:
        if self.request["tests_translators"]:
            lists = translators.translator_lists(self.view)
            libraries = [self.view.library_at(address) for addresses in lists.values() for address in addresses]
            self.log("translators", libraries=libraries, wrong=translators.mistranslations(self.view, lists))

    def follow_program(self) -> None:
        """For any process but the probe's own."""
        import threading

        threads: Any = threading
        join_threads = threads._shutdown

        def on_end_of_script() -> None:
            if (error := getattr(sys, "last_value", None)) is not None:
                self.log("uncaught", **facts_of(error))
            self.imports.notice_libraries()
            self.test_translators()
            self.log("note", key="script", value=sys.argv[0] if sys.argv else "")
            self.log("completed")
            join_threads()
            self.log("atexit")

        threads._shutdown = on_end_of_script
        self.log("started", pid=os.getpid(), is_program=True)
        self.apply_experiment()
        self.import_first()

    def import_first(self) -> None:
        """A scenario's own children get its imports if they are workers, which run the script again."""
        is_worker = "multiprocessing" in " ".join(getattr(sys, "orig_argv", getattr(sys, "argv", ())))
        try:
            for module in self.request["order"] if self.request["is_command"] or is_worker else ():
                package = __import__(module)
                if not self.request["is_command"]:
                    setattr(sys.modules["builtins"], package.__name__, package)
        except BaseException as error:  # Python would only print it, and run the program without the module
            facts = facts_of(error)
            self.log("uncaught", **facts)
            sys.stderr.write(str(facts["stack"]))
            self.view.terminate(1)

    def before_finalization(self) -> None:
        self.imports.notice_libraries()
        self.log("finalizing")
        if self.view.mark_end_of_finalization():
            self.log("marked")
