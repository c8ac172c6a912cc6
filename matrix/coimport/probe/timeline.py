"""The shutdown timeline of one process."""

from dataclasses import replace

from coimport.model.libraries import is_system_library
from coimport.model.scenarios import Moment, Phase
from coimport.probe.events import Log, Place

_STAGES = {
    "completed": Moment(Phase.FINALIZE, "the script ends; threads are joined"),
    "atexit": Moment(Phase.FINALIZE, "atexit handlers"),
    "finalizing": Moment(Phase.FINALIZE, "interpreter finalization"),
    "finalized": Moment(Phase.UNLOAD, "the interpreter is gone"),
}


def timeline_of(log: Log, death: Place | None) -> tuple[Moment, ...]:
    """Each library appears where its teardown first began, and again at the end if the process died in it."""
    moments: dict[str, Moment] = {}
    phase = Phase.FINALIZE if "completed" in log.shutdown else Phase.UNLOAD
    for entry in log.shutdown[: death.progress if death else None]:
        if entry in _STAGES:
            moments[entry] = _STAGES[entry]
            phase = moments[entry].phase
        elif not is_system_library(entry[1:]):
            moments.setdefault(entry, _teardown(phase, entry[1:]))
    timeline = list(moments.values())
    if death is None or death.phase not in (Phase.FINALIZE, Phase.UNLOAD):
        return () if death else tuple(timeline)
    if death.teardown:
        last = _teardown(death.phase, death.teardown)
    elif death.phase is Phase.UNLOAD:
        last = Moment(Phase.UNLOAD, "exit handlers and the loader's finalizers")
    else:
        last = next(moment for moment in reversed(timeline) if not moment.library)
    if timeline and timeline[-1] == last:
        timeline.pop()
    return (*timeline, replace(last, died=True))


def _teardown(phase: Phase, library: str) -> Moment:
    return Moment(phase, f"teardown of {library.rpartition('/')[2]}", library)
