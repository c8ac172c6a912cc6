"""A runtime that needs its signal handler, after something else has removed or replaced it."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from coimport.model.attempts import Status
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_interpreter, is_runtime
from coimport.model.scenarios import Experiment
from coimport.probe.instruments import calls
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, name
from coimport.rules.evidence.hooks import at_start
from coimport.rules.evidence.rule import Rule, Stage
from coimport.rules.evidence.wording import listed

_KEEP_HANDLERS = '''\
def keep_handlers(library, module, functions):
    """Puts back this library's signal handlers after each call of these functions."""
    import ctypes
    import functools
    import os

    libc = ctypes.CDLL(None)

    def its_actions():
        actions = {}
        for number in range(1, 65):
            action, place = (ctypes.c_void_p * 32)(), (ctypes.c_char_p * 4)()
            libc.sigaction(number, None, action)
            if libc.dladdr(ctypes.c_void_p(action[0]), place) and os.path.basename(os.fsdecode(place[0])) == library:
                actions[number] = action
        return actions

    def keeping(function):
        @functools.wraps(function)
        def call(*arguments, **options):
            actions = its_actions()
            try:
                return function(*arguments, **options)
            finally:
                for number, action in actions.items():
                    libc.sigaction(number, action, None)

        return call

    for name in functions:
        setattr(__import__(module), name, keeping(getattr(__import__(module), name)))'''

# The interpreter sets handlers for these. Only an experiment tells which of them it was.
_PYTHON_TAKERS = {
    "faulthandler": ("faulthandler", ["enable", "disable", "register", "unregister"]),
    "signal.signal": ("signal", ["signal"]),
}


def explain(case: Case) -> Iterator[Cause]:
    if case.attempt.status is Status.EXCEPTION or not case.loaded:
        return
    taken = defaultdict(list)
    for handler in calls.calls_in(case.traced).taken_handlers:
        if not is_runtime(handler.owner):
            taken[handler.owner, handler.taker].append(handler.signal)
    for (path, taker), signals in taken.items():
        owner = culprit_at(path, case.inventory)
        if taker and not is_interpreter(taker):
            native = culprit_at(taker, case.inventory)
            yield _cause((native, owner), name(native), signals, _refusing(owner))
            continue
        for who, (module, functions) in _PYTHON_TAKERS.items():
            title = f"with the signal handlers of {name(owner)} kept from {who}"
            yield _cause((owner,), who, signals, at_start(title, _KEEP_HANDLERS, file_name(path), module, functions))
        yield _cause((owner,), "the interpreter", signals, _refusing(owner))


def _refusing(owner: Culprit) -> Experiment:
    return Experiment(
        f"with the signal handlers of {name(owner)} kept",
        variables=((calls.KEPT_HANDLERS, file_name(owner.file)),),
        instruments=(calls.INSTRUMENT.name,),
    )


def _cause(culprits: tuple[Culprit, ...], taker: str, signals: list[str], experiment: Experiment) -> Cause:
    owner, which = name(culprits[-1]), listed(sorted(set(signals), key=lambda signal: (signal != "SIGSEGV", signal)))
    return Cause(
        RULE.name,
        f"{taker} takes away the handler that {owner} had installed for {which}",
        culprits,
        f"A process has one handler for each signal, and {owner} needs its own in the course of normal work.",
        f"let {taker} set its handlers before {owner} does, and leave them alone after that",
        "call the handler that was there before, and put back only a handler that is still one's own",
        experiments=functools.partial(list, [experiment]),
        is_likely=True,
    )


RULE = Rule(
    "signal-handler-taken",
    summary="A runtime needs a signal handler that something else has removed or replaced",
    mechanism="Virtual machines and garbage collectors use signals in normal work: Java turns SIGSEGV into "
    "NullPointerException. A process has one handler for each signal. On Linux, coimport runs the failure again to see "
    "who replaces whose handler, and names this cause if keeping the handler cures it.",
    example="With JPype 1.5.2, `faulthandler.disable()` removes the JVM's handler, as pytest does when its session "
    "ends (jpype-project/jpype#1261).",
    today="Keep the handler. Where `faulthandler` or `signal.signal` took it, `--fix` writes a module that does.",
    maintainers="Call the handler that was there before, and put back only a handler that is still one's own.",
    explain=explain,
    stage=Stage.TRACED,
    rank=30,
)
