"""The shutdown timeline of one process."""

from dataclasses import replace

from coimport.model.attempts import Moment, Phase
from coimport.model.libraries import is_system_library
from coimport.probe.log import Log, Milestone, Place

_MILESTONES = {
    Milestone.COMPLETED: Moment(Phase.FINALIZE, "the script ends; threads are joined"),
    Milestone.ATEXIT: Moment(Phase.FINALIZE, "atexit handlers"),
    Milestone.FINALIZING: Moment(Phase.FINALIZE, "interpreter finalization"),
    Milestone.FINALIZED: Moment(Phase.UNLOAD, "the interpreter is gone"),
}


def timeline_of(log: Log, death: Place | None) -> tuple[Moment, ...]:
    """List the steps of its shutdown. If it died there, the last step is the one in which it did."""
    if death is None:
        return tuple(_moments(log, len(log.shutdown)))
    if death.phase not in (Phase.FINALIZE, Phase.UNLOAD):
        return ()
    timeline = _moments(log, death.progress)
    if death.teardown:
        last = _teardown(death.phase, death.teardown)
    elif death.phase is Phase.UNLOAD:
        last = Moment(Phase.UNLOAD, "exit handlers and the loader's finalizers")
    else:
        last = next(moment for moment in reversed(timeline) if not moment.library)
    if timeline and timeline[-1] == last:
        timeline.pop()
    return (*timeline, replace(last, died=True))


def _moments(log: Log, length: int) -> list[Moment]:
    """Put the start of the shutdown into words. Each library appears where its teardown first began."""
    moments: dict[object, Moment] = {}
    phase = Phase.FINALIZE if log.has_completed else Phase.UNLOAD
    for entry in log.shutdown[:length]:
        if isinstance(entry, Milestone):
            moments[entry] = _MILESTONES[entry]
            phase = moments[entry].phase
        elif not is_system_library(entry.library):
            moments.setdefault(entry, _teardown(phase, entry.library))
    return list(moments.values())


def _teardown(phase: Phase, library: str) -> Moment:
    return Moment(phase, f"teardown of {library.rpartition('/')[2]}", library)
