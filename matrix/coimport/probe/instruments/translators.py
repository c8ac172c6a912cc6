"""Hands standard C++ exceptions to pybind11's live translators, and notes what each makes of them."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coimport.probe.instrument import Instrument, Run, Setup, Use

if TYPE_CHECKING:
    from coimport.probe.log import Log

_ASK = """\
import _coimport_translators as translators

lists = translators.translator_lists(watcher.view)
libraries = [watcher.view.library_at(address) for addresses in lists.values() for address in addresses]
watcher.log("translators", libraries=libraries, wrong=translators.mistranslations(watcher.view, lists))
"""


@dataclass(frozen=True)
class Mistranslation:
    """A translator in `library` turned a standard C++ exception into the wrong Python one."""

    internals_id: str
    library: str
    thrown: str
    expected: str
    raised: str


@dataclass(frozen=True)
class Translators:
    libraries: tuple[str, ...] = ()  # those with a translator, first asked first
    wrong: tuple[Mistranslation, ...] = ()


def set_up(_run: Run) -> Setup:
    return Setup(code=_ASK)


def read(run: Run, logs: Sequence["Log"]) -> Translators:
    """Take the longest list, where a command started several processes."""
    longest = Translators()
    for log in logs:
        for event in log.other_events:
            with contextlib.suppress(LookupError, TypeError, ValueError):
                if event["kind"] == "translators" and len(event["libraries"]) > len(longest.libraries):
                    longest = _parsed(event, run)
    return longest


def _parsed(event: dict[str, Any], run: Run) -> Translators:
    wrong = []
    for key, library, thrown, expected, raised in event["wrong"]:
        wrong.append(Mistranslation(str(key), run.shorten(library), str(thrown), str(expected), str(raised)))
    return Translators(tuple(map(run.shorten, event["libraries"])), tuple(wrong))


INSTRUMENT = Instrument("translators", Use.IN_A_TRACE, set_up, read, action="throw standard C++ exceptions")
