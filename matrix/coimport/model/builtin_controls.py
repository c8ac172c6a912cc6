"""The faults that every cell must be seen to catch, on its own machine, before its pass counts."""

from dataclasses import dataclass

from coimport.model.attempts import Phase, Status
from coimport.model.config import Control
from coimport.model.faults import Within
from coimport.model.targets import Target, has_recorder


@dataclass(frozen=True)
class BuiltinControl:
    name: str
    fault: str  # reads on from "this machine cannot see"
    rule: str
    phases: tuple[Phase, ...]
    status: Status = Status.CRASH
    within: Within = Within.SCRIPT

    @property
    def stated(self) -> Control:
        return Control(self.name, "", self.rule, self.phases)


# Windows without a recorder cannot tell finalization from what follows it.
_AT_EXIT = (Phase.UNLOAD, Phase.FINALIZE)

CRASH_ON_IMPORT = BuiltinControl("builtin:crash-on-import", "a crash on import", "fails-alone", (Phase.IMPORT,))
CRASH_AT_EXIT = BuiltinControl(
    "builtin:crash-at-exit", "a crash after the interpreter has gone", "crash-at-exit", _AT_EXIT
)
CHILD_CRASH = BuiltinControl("builtin:child-crash", "a child that crashes", "fails-alone", (), within=Within.CHILD)
HANG = BuiltinControl("builtin:hang", "a hang", "fails-alone", (Phase.IMPORT,), Status.HANG)
USE_AFTER_TEARDOWN = BuiltinControl(
    "builtin:use-after-teardown", "a silent use after teardown", "library-torn-down", (Phase.UNLOAD,)
)


def builtin_controls(target: Target, *, without_recorder: bool = False) -> list[BuiltinControl]:
    """Lists a cell's. The guard that shows a use after teardown is part of the recorder."""
    controls = [CRASH_ON_IMPORT, CRASH_AT_EXIT, CHILD_CRASH, HANG]
    if has_recorder(target) and not without_recorder:
        controls.append(USE_AFTER_TEARDOWN)
    return controls
