"""The files outside its environment that a package reads as it is imported. Only a run that is apart has it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from coimport.probe.instrument import Instrument, Run, Setup, Use

if TYPE_CHECKING:
    from coimport.probe.log import Log

_LISTEN = """\
import os, sys

request = watcher.request
own = [sys.prefix, sys.base_prefix, sys.pycache_prefix, request["standalone"], os.path.dirname(request["logs"])]
own = tuple(os.path.join(folder, "") for folder in own if folder)
watcher.log("own-folders", paths=own)


def listen(event, arguments, importing=watcher.imports.importing):
    if not importing:
        return
    if event == "open" and not arguments[2] & os.O_CREAT:
        note(arguments[0])
    elif event in ("os.listdir", "os.scandir") and not sys._getframe(1).f_code.co_filename.startswith("<frozen imp"):
        note(arguments[0] or ".")
    elif event == "ctypes.dlopen" and str(arguments[0]).startswith("."):  # the loader keeps such a path as it is
        note(arguments[0])
    elif event == "subprocess.Popen" and isinstance(arguments[1], (list, tuple)):
        for word in arguments[1]:
            note(word, arguments[2])


def note(path, folder=None, seen=set()):
    if isinstance(path, (str, bytes, os.PathLike)):
        try:
            path = os.path.join(os.fsdecode(folder or ""), os.fsdecode(path))
            if not os.path.isabs(path):  # the package may have changed folder
                path = os.path.abspath(path)
        except (OSError, TypeError, ValueError):
            return
        if path not in seen and not os.path.join(path, "").startswith(own):
            seen.add(path)
            watcher.log("opened", path=path)


sys.addaudithook(listen)
"""


@dataclass(frozen=True)
class OutsideFiles:
    own_folders: list[str] = field(default_factory=list)  # the interpreter's and coimport's
    opened: list[str] = field(default_factory=list)  # read, listed or run by Python code


def set_up(run: Run) -> Setup:
    return Setup(early_code=_LISTEN) if run.scenario.apart else Setup()


def read(run: Run, logs: Sequence["Log"]) -> OutsideFiles:
    files = OutsideFiles()
    for log in logs:
        for event in log.other_events:
            with contextlib.suppress(LookupError, TypeError, ValueError):
                if event["kind"] == "own-folders":
                    files.own_folders.extend(map(run.shorten, event["paths"]))
                elif event["kind"] == "opened":
                    files.opened.append(run.shorten(event["path"]))
    return files


INSTRUMENT = Instrument("outside-files", Use.ALWAYS, set_up, read)
