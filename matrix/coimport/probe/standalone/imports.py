"""Follows every import: which native code is loading, what it defines, and what each module changes."""

from __future__ import annotations

import _imp
import _thread
import ctypes
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import EventLog, describe
    from coimport.probe.standalone.library_hooks import WATCHED
    from coimport.probe.standalone.members import is_module, members_in, namespace_of
    from coimport.probe.standalone.process_state import ProcessState
    from coimport.probe.standalone.process_view import ProcessView
else:
    from event_log import describe
    from library_hooks import WATCHED
    from members import is_module, members_in, namespace_of
    from process_state import ProcessState

importlib: Any = sys.modules["_frozen_importlib"]
NO_LOAD = getattr(os, "RTLD_NOLOAD", 0)


def as_part_of_importlib(wrapper: Any) -> Any:
    """Tracebacks and warnings then pass over its frames, as they do without coimport."""
    wrapper.__code__ = wrapper.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return wrapper


def ctypes_mode(_library: Any, name: Any = None, mode: Any = ctypes.DEFAULT_MODE, *_: Any, **__: Any) -> int:
    return mode if isinstance(mode, int) else 0


def installed_names() -> set[str]:
    names: set[str] = set()
    for folder in filter(os.path.isdir, sys.path):
        entries = os.listdir(folder) if os.access(folder, os.R_OK) else []
        if any(entry.endswith((".dist-info", ".egg-info")) for entry in entries):
            names.update(entry.partition(".")[0] for entry in entries)
    return names


class ImportWatch:
    def __init__(self, log: EventLog, view: ProcessView) -> None:
        self.log, self.view = log, view
        self.main_thread = _thread.get_ident()
        self.created: set[str] = set()  # the files of native modules
        self.native_names: list[tuple[str, str]] = []  # and each one's name and file: a reference would keep it alive
        self.state = ProcessState(view)
        self.installed = installed_names()
        self.standard = os.path.dirname(os.__file__)
        self.sites = (*view.request["sites"], *map(os.path.realpath, view.request["sites"]))
        self.known = set(view.libraries())
        self.running: dict[int, list[Any]] = {}  # for each thread, the specs of the modules that it is inside
        self.loading: dict[int, list[str]] = {}  # and the binaries whose start-up code it is inside
        self.importing: set[int] = set()  # the threads that are inside an installed package's import
        self.path_file = ""  # the .pth file that is running
        log("present", libraries=list(self.known))

    def start(self) -> None:
        for name in WATCHED.keys() & sys.modules.keys():
            WATCHED[name](sys.modules[name], self.log)
        importlib._find_and_load = self.outermost(importlib._find_and_load)
        importlib._load_unlocked = self.each_module(importlib._load_unlocked)
        _imp.create_dynamic = self.native(_imp.create_dynamic, self.file_to_create)
        _imp.exec_dynamic = self.native(_imp.exec_dynamic, lambda module: getattr(module, "__file__", ""), True)
        library: Any = ctypes.CDLL
        library.__init__ = self.native(library.__init__, lambda _, name=None, *__: name, mode_of=ctypes_mode)

    def outermost(self, find_and_load: Any) -> Any:
        """Notes each import of an installed package, as the program wrote it."""

        def watched(name: str, *rest: Any) -> Any:
            thread = _thread.get_ident()
            if thread in self.importing or name.partition(".")[0] not in self.installed:
                return find_and_load(name, *rest)
            self.log("importing", module=name, on_main_thread=thread == self.main_thread)
            self.importing.add(thread)
            try:
                return find_and_load(name, *rest)
            except BaseException as error:
                self.log("import-failed", error=describe(error))
                raise
            finally:
                self.importing.discard(thread)
                self.log("imported")

        return as_part_of_importlib(watched)

    def each_module(self, load: Any) -> Any:
        def watched(spec: Any) -> Any:
            origin = spec.origin if spec.has_location else ""
            if not origin or (origin.startswith(self.standard) and "-packages" not in origin):
                return self.after_loading(spec, load(spec))
            if "." not in spec.name:
                self.log("origin", module=spec.name, path=origin)
            inside = self.running.setdefault(_thread.get_ident(), [])
            self.notice_changes(look_closely=not inside or "." not in spec.name)  # not this module's doing
            inside.append(spec)
            earlier = len(self.native_names)
            try:
                module = self.after_loading(spec, load(spec))
                self.list_members_again(spec.name, self.native_names[earlier:])
                return module
            finally:
                self.notice_changes(look_closely="." not in spec.name)
                inside.pop()

        return as_part_of_importlib(watched)

    def after_loading(self, spec: Any, module: Any) -> Any:
        if spec.name in WATCHED:
            WATCHED[spec.name](module, self.log)
        return module

    def list_members_again(self, package: str, natives: list[tuple[str, str]]) -> None:
        """An `__init__.py` may have its native modules register more. Its end is the same moment in every program."""
        if not natives or not is_outermost(package):
            return
        for name, path in natives:
            if name.startswith(f"{package}."):
                self.log("package-ready", path=path, members=members_in(sys.modules.get(name)))

    def file_to_create(self, spec: Any, *_: Any) -> Any:
        """Returns a native module's file, and notes if a module was made from it before."""
        if spec.origin in self.created:
            self.log("reinitialised", path=spec.origin)
        self.created.add(spec.origin)
        self.native_names.append((spec.name, spec.origin))
        return spec.origin

    def native(self, load: Any, path_of: Any, defines_names: bool = False, mode_of: Any = None) -> Any:
        def watched(*arguments: Any, **options: Any) -> Any:
            path = path_of(*arguments) or options.get("name")
            if not path:
                return load(*arguments, **options)
            path = os.fsdecode(path)
            self.notice_libraries(look_closely=True)  # what has changed so far is not this binary's doing
            self.log("loading", path=path)
            loading = self.loading.setdefault(_thread.get_ident(), [])
            loading.append(path)
            try:
                # Some modules run code in their caller's globals as they load, and delete names there.
                loaded = importlib._call_with_frames_removed(load, *arguments, **options)
            except BaseException as error:
                if mode_of and mode_of(*arguments, **options) & NO_LOAD:  # it only asked whether it is loaded
                    self.log("loaded", names=None)
                else:
                    self.log("load-failed", error=describe(error))
                raise
            finally:
                loading.pop()
            self.notice_libraries(path)
            if mode_of:
                self.log("ctypes", path=path, is_global=bool(mode_of(*arguments, **options) & ctypes.RTLD_GLOBAL))
            if not mode_of and not defines_names and self.is_made_by_hand(arguments[0], loaded):
                self.log("loaded", names=names_in(loaded), members=members_in(loaded))
            elif defines_names:
                self.log("loaded", names=names_in(arguments[0]), members=members_in(arguments[0]))
            else:
                self.log("loaded", names=None)
            return loaded

        return as_part_of_importlib(watched)

    def is_made_by_hand(self, spec: Any, module: Any) -> bool:
        """Say whether `module_from_spec` made a whole module, which may never be executed. Only that has a file."""
        is_imported = any(spec is running for running in self.running.get(_thread.get_ident(), ()))
        return not is_imported and is_module(module) and "__file__" in namespace_of(module)

    def notice_libraries(self, loading: str = "", look_closely: bool = False) -> None:
        """`loading` is the binary whose code has just run."""
        fresh = [library for library in self.view.libraries() if library not in self.known]
        if fresh:
            self.known.update(fresh)
            self.tell_of_detours(fresh)
            self.log("libraries", paths=fresh)
            self.view.watch_new_libraries()
        self.notice_changes([loading, *fresh] if loading else fresh, look_closely)

    def tell_of_detours(self, libraries: list[str]) -> None:
        """The loader keeps a path as it was given. A relative one, or a link, may lead elsewhere in a moment."""
        for library in libraries:
            if "/" in library and not library.startswith(self.sites):
                real = os.path.realpath(library)
                if real.startswith(self.sites):
                    self.log("detour", given=library, path=real)

    def notice_changes(self, libraries: Any = (), look_closely: bool = False) -> None:
        for state, before, after in self.state.changes(look_closely or bool(libraries)):
            inside = self.running.get(_thread.get_ident())
            if not inside:
                files = [*libraries, self.path_file] if self.path_file else list(libraries)
                self.log("changed", state=state, before=before, after=after, files=files, module="")
                continue
            # A package may need its change for the rest of its own import.
            top = inside[-1].name.partition(".")[0]
            module = next(spec.name for spec in inside if spec.name.partition(".")[0] == top)
            files = list(libraries) or self.loading.get(_thread.get_ident(), [])[-1:] or [inside[-1].origin]
            self.log("changed", state=state, before=before, after=after, files=files, module=module)


def is_outermost(package: str) -> bool:
    """Say whether only folders without an `__init__.py` are above it."""
    while "." in package:
        package = package.rpartition(".")[0]
        parent = sys.modules.get(package)
        if not is_module(parent) or namespace_of(parent).get("__file__"):
            return False
    return True


def names_in(module: Any) -> str:
    """Its public classes and functions."""
    members = list(getattr(module, "__dict__", {}).items())
    return " ".join(name for name, value in members if callable(value) and not str(name).startswith("_"))
