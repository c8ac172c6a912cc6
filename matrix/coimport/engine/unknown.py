"""What can be said of a failure when no rule has proved its cause."""

from coimport.engine.failure import Failure
from coimport.model.attempts import Attempt, Phase, Sign, Status
from coimport.model.faults import Crashed, Exited, HiddenError, LostNames, OtherException, Within
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_runtime
from coimport.probe.instruments.calls import calls_in
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import (
    SYSTEM,
    culprit_at,
    culprit_for_module,
    culprits_without_a_cause,
    is_in_exercise,
    name,
    places_of,
)
from coimport.support.words import some

UNEXPLAINED, FAILS_ALONE, COMMAND_FAILED = "unexplained-clash", "fails-alone", "command-failed"
REPORT_IT = "report it, with the command that reproduces it"
SKIP_SHUTDOWN = "end the program with os._exit() once its work is saved"
SEPARATE = "use them in separate processes"

_HOW = {Status.EXCEPTION: "raises", Status.CRASH: "crashes", Status.HANG: "hangs", Status.EARLY_EXIT: "ends early"}
_WHEN = {
    Phase.IMPORT: "on import",
    Phase.EXERCISE: "in {} exercise",
    Phase.FINALIZE: "while the interpreter shuts down",
    Phase.UNLOAD: "in native teardown",
}
_ABORTS = (Crashed("SIGABRT"), Crashed("abort"))


def unknown_cause(failure: Failure) -> Cause:
    case = failure.case
    if case.scenario.command:
        return _of_a_command(case)
    if not failure.is_clash and (exercise := _exercise_that_aborts(case)):
        message = f"the exercise for {subject_of(failure)} aborts in its own code"
        mechanism = "No package's code was running when the process was aborted."
        return Cause(FAILS_ALONE, message, (Culprit(SYSTEM, exercise),), mechanism, "fix the exercise", "")
    culprits = culprits_without_a_cause(case.attempt, case.inventory)
    if failure.is_clash or failure.also_imports:
        return _clash(failure, culprits)
    if case.at_shutdown:
        return _at_exit(case, culprits)
    where = ""
    if (case.attempt.stacks or case.attempt.extension) and _is_a_place(culprits[0], case):
        where = f", in {name(culprits[0])}"
    message = f"{subject_of(failure)} fails alone: it {_how_it_fails(case, 'its')}{where}"
    today = "fix this first, or try another version"
    return Cause(FAILS_ALONE, message, culprits, damage_note(case.attempt).strip(), today, REPORT_IT)


def subject_of(failure: Failure) -> str:
    """Name what fails, where only one thing does."""
    scenario, attempt = failure.case.scenario, failure.case.attempt
    if library := scenario.unload or scenario.load:
        return file_name(library)
    if attempt.module and attempt.phase is not Phase.IMPORT:
        return attempt.module
    return scenario.order[-1]


def how_a_command_fails(attempt: Attempt) -> str:
    return {Status.CRASH: "crashes", Status.HANG: "hangs"}.get(attempt.status, "fails")


def damage_note(attempt: Attempt) -> str:
    if attempt.sign is not Sign.DAMAGED_HEAP:
        return ""
    return " The heap was damaged earlier, perhaps by a write past the end of a block; AddressSanitizer can find where."


def _is_a_place(culprit: Culprit, case: Case) -> bool:
    """Say whether the failure was seen in this file, which otherwise only stands for its package."""
    return culprit in places_of(case.attempt, case.inventory)


def _how_it_fails(case: Case, whose: str) -> str:
    attempt = case.attempt
    if isinstance(attempt.how, LostNames):
        return "lacks some of a native module's names"
    if isinstance(attempt.how, HiddenError):
        return "fails to load a binary, and hides that"
    if isinstance(attempt.how, OtherException):
        return f"raises another type of exception in {whose} exercise"
    if attempt.within is Within.PATH_FILE:
        return "raises in a .pth file as Python starts"
    if attempt.within is not Within.SCRIPT and attempt.status is Status.EXCEPTION:
        return f"raises in {attempt.within}"
    if case.scenario.forks and attempt.phase is Phase.EXERCISE and not attempt.module:
        has_lost_its_child = attempt.error and attempt.error.type == "ChildProcessError"
        return f"{'loses its child' if has_lost_its_child else _HOW[attempt.status]} when the process forks"
    return f"{_HOW[attempt.status]} {_WHEN[attempt.phase or Phase.IMPORT].format(whose)}"


def _exercise_that_aborts(case: Case) -> str | None:
    """Return the exercise's file, if the stacks show that Python itself aborted at one of its lines."""
    attempt = case.attempt
    if attempt.how not in _ABORTS or attempt.sign or not attempt.stacks or "Fatal Python error" in attempt.output:
        return None
    if any(place.distribution != SYSTEM for place in places_of(attempt, case.inventory)):
        return None
    for exercise in case.scenario.exercises:
        if exercise.path and is_in_exercise(attempt, exercise):
            return exercise.path
    return None


def _clash(failure: Failure, places: tuple[Culprit, ...]) -> Cause:
    case = failure.case
    modules = (*case.scenario.order, *failure.also_imports[:1])
    today = SEPARATE
    if failure.is_clash:
        message = f"{' and '.join(modules)} each pass alone, but together the process {_how_it_fails(case, 'an')}"
    else:
        others = some(failure.also_imports, 3)
        message = f"{subject_of(failure)} {_how_it_fails(case, 'its')}, in a process that also imports {others}"
        if case.attempt.status is Status.EXCEPTION:
            today = "check the exercise itself first, since it was never seen to pass"
    culprits = [places[0]]
    for module in modules:
        culprit = culprit_for_module(module, case.attempt, case.inventory)
        if culprit.distribution != places[0].distribution:
            culprits.append(culprit)
    mechanism = "No known cause was proved. The first file is where it happened, and may be the victim."
    if not _is_a_place(places[0], case):
        mechanism = "No known cause was proved, and no stack shows a package's file."
    return Cause(
        UNEXPLAINED,
        f"{message}. The cause is not known",
        (*culprits, *places[1:]),
        mechanism + damage_note(case.attempt),
        today,
        REPORT_IT,
    )


def _at_exit(case: Case, culprits: tuple[Culprit, ...]) -> Cause:
    attempt = case.attempt
    what = f"{_HOW[attempt.status]} {_WHEN[attempt.phase or Phase.UNLOAD]}"
    if _is_a_place(culprits[0], case):
        message = f"{name(culprits[0])} {what}"
    elif isinstance(attempt.how, Exited):
        message = f"the process ends with exit code {attempt.how.code} after its script has finished"
    else:
        message = f"the process {what}"
    mechanism = f"The script had ended. No known cause was proved.{damage_note(attempt)}"
    return Cause("crash-at-exit", message, culprits, mechanism, SKIP_SHUTDOWN, REPORT_IT)


def _of_a_command(case: Case) -> Cause:
    """A command is somebody's own code, so a package is named only where native code failed."""
    attempt = case.attempt
    places: tuple[Culprit, ...] = ()
    if attempt.status in (Status.CRASH, Status.HANG) or attempt.extension:
        places = tuple(sorted(places_of(attempt, case.inventory), key=lambda place: place.distribution == SYSTEM))
    if attempt.status is Status.EARLY_EXIT and not attempt.error and (ended := _ended_by_a_library(case)):
        return ended
    where = f" in {name(places[0])}" if places else ""
    if attempt.is_interrupted:
        mechanism = "The stacks show where each thread was."
        return Cause(COMMAND_FAILED, f"the command was interrupted{where}", places, mechanism, "", "")
    if places and case.at_shutdown:
        return _at_exit(case, places)
    message = (
        f"the command {how_a_command_fails(attempt)}{where}, and no clash was found: {attempt.detail.rstrip(': ')}"
    )
    if not places:
        return Cause(COMMAND_FAILED, message, (), damage_note(attempt).strip(), "", "")
    return Cause(COMMAND_FAILED, message, places, damage_note(attempt).strip(), _try_another(places[0]), REPORT_IT)


def _ended_by_a_library(case: Case) -> Cause | None:
    """Such an exit leaves no traceback and no stack."""
    if not case.loaded or case.attempt.is_interrupted:
        return None
    for ending in calls_in(case.traced).exits:
        if case.attempt.how == Exited(ending.code % 256) and not is_runtime(ending.library):
            place = culprit_at(ending.library, case.inventory)
            message = f"the command ends early, and no clash was found: {name(place)} calls exit({ending.code})"
            upstream = "return an error, and leave it to the program to exit"
            return Cause(COMMAND_FAILED, message, (place,), "", _try_another(place), upstream)
    return None


def _try_another(place: Culprit) -> str:
    return f"try another version of {name(place) if place.distribution == SYSTEM else place.distribution}"
