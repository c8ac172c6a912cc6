"""Names the file behind each change to the process's state, where several libraries loaded at once."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from coimport.model.attempts import Change, Step
from coimport.model.libraries import file_name, is_system_library
from coimport.probe.log import Log
from coimport.support.searching import holds

# `or 0x8040` followed by `ldmxcsr`: how -ffast-math's start-up code sets flush-to-zero on x86-64.
_SETS_FLUSH_TO_ZERO = re.compile(rb"\x40\x80\x00\x00.{0,8}?\x0f\xae", re.DOTALL)
# `fnstcw`, a mask that clears the precision, and `fldcw`: the start-up code of -mpc32 and -mpc64.
_SETS_PRECISION = re.compile(rb"\xd9\x7c\x24.{1,12}?\xfc.{0,12}?\xd9\x6c\x24", re.DOTALL)
_SETS_TRAPS = re.compile(rb"\0(feenableexcept|_controlfp|_controlfp_s|_control87)\0")
_TELLTALES = {"flush-to-zero": _SETS_FLUSH_TO_ZERO, "x87-precision": _SETS_PRECISION, "float-traps": _SETS_TRAPS}


def with_changers(step: Step, log: Log, locate: Callable[[str], Path]) -> Step:
    changes = []
    for change in step.changes:
        handlers = [path for path in step.loaded if f"a handler in {file_name(path)}" in change.after]
        changes.append(replace(change, file=_likeliest(change, [*log.suspects[change], *handlers], locate)))
    return replace(step, changes=tuple(changes), changed={change.state: change.file for change in changes})


def _likeliest(change: Change, files: list[str], locate: Callable[[str], Path]) -> str:
    """Choose among the suspects by their bytes, or by the address of the new handler."""
    suspects = [file for file in dict.fromkeys(files) if not is_system_library(file)] or files
    if len(suspects) > 1 and (telltale := _telltale_bytes(change)):
        suspects = [file for file in suspects if holds(locate(file), telltale)] or suspects
    for file in suspects:
        if file_name(file) in change.after:
            return file
    return suspects[0] if suspects else ""


def _telltale_bytes(change: Change) -> re.Pattern[bytes] | None:
    if change.kind == "variable":
        return re.compile(re.escape(change.name.encode(errors="replace")))
    return _TELLTALES.get(change.state)
