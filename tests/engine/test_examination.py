"""The engine and its diagnosis, with a runner that answers from a script and starts no process."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest

from coimport.engine.examination import examine
from coimport.engine.request import Request
from coimport.model.attempts import Attempt, Change, Frame, Moment, Phase, Stack, Status, Step, Thrown
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.faults import Crashed, Raised, Within
from coimport.model.scenarios import Ending, Exercise
from coimport.model.targets import Platform
from coimport.probe.instruments.translators import Translators

NAMES = ("a", "b", "c")
BINARIES = tuple(Binary(name, "1", f"{name}.so", Platform.LINUX, module=name) for name in NAMES)
PASS = Attempt(Status.PASS)
CRASH = Attempt(Status.CRASH, Phase.IMPORT, "b", Crashed("SIGSEGV"))
RAISES = Attempt(Status.EXCEPTION, Phase.EXERCISE, "b", Raised("ValueError", "no"))
AT_EXIT = Attempt(Status.CRASH, Phase.UNLOAD, None, Crashed("SIGSEGV"), stacks=(Stack((Frame("b.so"),)),))


class Scripted:
    jobs, timeout, preload = 1, 5.0, ()

    def __init__(self, script, changes=(), extra=()):
        self.script, self.changes, self.extra, self.started = script, changes, extra, []

    def run(self, scenario, timeout=None):
        self.started.append(scenario)
        steps = (
            Step(
                Phase.IMPORT,
                m,
                (f"{m}.so", *(b.path for b in self.extra if b.distribution == m)),
                changes=self.changes * (m == "a"),
            )
            for m in scenario.order
        )
        return replace(self.script(scenario), steps=tuple(steps))

    def locate(self, library):
        return Path(__file__)


def conclude(runner, binaries=BINARIES, **options):
    inventory = Inventory(tuple(Distribution(name, "1") for name in NAMES), (*binaries, *runner.extra))
    return examine(runner, Request(inventory, imports=NAMES, **options))


def a_then_b(scenario):
    return [module for module in scenario.order if module != "c"] == ["a", "b"]


def test_a_clash_is_shrunk_and_the_order_that_was_seen_to_pass_is_advised():
    (finding,) = conclude(Scripted(lambda s: CRASH if a_then_b(s) else PASS)).findings
    assert (finding.rule, finding.order, finding.today) == ("unexplained-clash", ("a", "b"), "import b before a")


def test_a_rare_fault_of_one_module_is_no_clash():
    turns = itertools.count()
    runner = Scripted(lambda s: CRASH if "b" in s.order and next(turns) % 5 == 1 else PASS)
    assert {(each.rule, each.order) for each in conclude(runner).findings} == {("fails-alone", ("b",))}


def test_the_experiment_picks_the_cause_among_several_hazards():
    changes = tuple(Change(f"variable V{n}", "unset", "'x'", "a.so", "a") for n in range(9))

    def script(scenario):
        return (
            RAISES if a_then_b(scenario) and not (scenario.experiment and "'V2'" in scenario.experiment.code) else PASS
        )

    (finding,) = conclude(Scripted(script, changes)).findings
    assert (finding.rule, "V2" in finding.message, "V2 put back" in finding.today) == (
        "process-state-changed",
        True,
        True,
    )


def test_one_lucky_pass_proves_nothing_about_a_fault_that_comes_and_goes():
    turns = itertools.count()
    runner = Scripted(
        lambda s: RAISES if a_then_b(s) and next(turns) % 3 == 0 else PASS,
        (Change("variable V", "unset", "'x'", "a.so", "a"),),
    )
    assert [each.rule for each in conclude(runner).findings] == ["unexplained-clash"]


def test_advice_that_was_seen_to_fail_is_not_given():
    released = itertools.count()

    def script(scenario):
        is_lucky = scenario.ending is Ending.RELEASED and next(released) < 4
        return AT_EXIT if "b" in scenario.order and scenario.ending is not Ending.ABRUPT and not is_lucky else PASS

    (finding,) = conclude(Scripted(script), exercises={"b": Exercise("b", "x = 1")}).findings
    assert (finding.rule, "delete" in finding.today, "os._exit" in finding.today) == ("crash-at-exit", False, True)


def test_a_childs_crash_counts_though_the_library_to_close_stayed_mapped():
    stays = Attempt(Status.NOT_APPLICABLE, incidents=(replace(CRASH, within=Within.CHILD),))
    conclusion = conclude(Scripted(lambda scenario: stays if scenario.unload else PASS), unload=("plugin.so",))
    assert [finding.severity for finding in conclusion.findings] == ["error"]


def test_without_diagnosis_no_experiment_runs():
    runner = Scripted(lambda s: RAISES if a_then_b(s) else PASS, (Change("variable V", "unset", "'x'", "a.so", "a"),))
    assert conclude(runner, diagnose=False).findings and not any(each.experiment for each in runner.started)


WITH_ID = tuple(replace(each, pybind11_ids=("__pybind11_internals_v5__",), uses_nanobind=True) for each in BINARIES)
ON_WINDOWS = tuple(
    replace(each, platform=Platform.WINDOWS, needed=("msvcp140.dll",), toolset=(14, 44)) for each in BINARIES
)
OLD_RUNTIME = Binary("a", "1", "a/msvcp140.dll", Platform.WINDOWS, file_version=(14, 20))
LATE = Binary("b", "1", "b/plugin.so", Platform.LINUX)
TIMELINE = (Moment(Phase.UNLOAD, "", "b/plugin.so"), Moment(Phase.UNLOAD, "", "b.so", died=True))
WORKER = Stack((Frame("a.so"),), is_main=False)


@pytest.mark.parametrize(
    ("rule", "failure", "binaries", "extra"),
    [
        ("type-registered-twice", replace(RAISES, output="nanobind: type 'Mesh' was already registered"), WITH_ID, ()),
        (
            "exception-translator",
            replace(RAISES, how=Raised("KeyError"), readings={"translators": Translators(("a.so", "c.so"))}),
            WITH_ID,
            (),
        ),
        ("name-registered-twice", replace(RAISES, output="File already exists in database: x.proto"), BINARIES, ()),
        ("built-for-numpy-1", replace(RAISES, output="A module compiled using NumPy 1.x cannot be run"), BINARIES, ()),
        ("stale-msvc-runtime", replace(CRASH, extension="b.so"), ON_WINDOWS, (OLD_RUNTIME,)),
        ("library-torn-down", replace(AT_EXIT, timeline=TIMELINE), BINARIES, (LATE,)),
        ("thread-running-at-exit", replace(AT_EXIT, stacks=(*AT_EXIT.stacks, WORKER)), BINARIES, ()),
        (
            "python-called-after-exit",
            replace(AT_EXIT, stacks=(Stack((Frame("b.so"), Frame("/lib/libpython3.so"))),)),
            BINARIES,
            (),
        ),
        ("deadlock-at-exit", replace(RAISES, status=Status.HANG, is_stuck=True), BINARIES, ()),
        (
            "fork-after-threads",
            replace(
                RAISES,
                status=Status.HANG,
                is_stuck=True,
                is_forked_from_threads=True,
                stacks=AT_EXIT.stacks,
                parent_stacks=(WORKER,),
            ),
            BINARIES,
            (),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rule_says_nothing_of_a_failure_that_only_looks_like_its_own(rule, failure, binaries, extra):
    runner = Scripted(lambda s: failure if a_then_b(s) and s.ending is not Ending.ABRUPT else PASS, extra=extra)
    assert [each.rule for each in conclude(runner, binaries).findings] == ["unexplained-clash"], rule


@pytest.mark.parametrize("is_caught", [True, False])
def test_a_translator_is_named_where_it_cannot_be_tested_directly(is_caught):
    class Translating(Scripted):
        def run(self, scenario, timeout=None):
            is_wrong = {"a", "b"} <= set(scenario.order) and scenario.exercises and not scenario.experiment
            attempt = super().run(scenario)
            if is_wrong and not is_caught:
                attempt = replace(RAISES, steps=attempt.steps)
            step = Step(Phase.EXERCISE, "b", thrown=(Thrown("ValueError" if is_wrong else "KeyError", 1),))
            return replace(
                attempt,
                steps=(*attempt.steps, *[step] * len(scenario.exercises)),
                readings={"translators": Translators(("a.so", "b.so"))},
            )

    (finding,) = conclude(Translating(lambda _: PASS), WITH_ID, exercises={"b": Exercise("b", "f()")}).findings
    assert (finding.rule, finding.culprits[0].file, "KeyError into ValueError" in finding.message) == (
        "exception-translator",
        "a.so",
        True,
    )
