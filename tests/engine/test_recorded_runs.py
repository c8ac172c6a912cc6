"""The engine's decisions, on the logs of real runs. No process starts, so a change can be checked in seconds."""

import sys

import pytest

from coimport.engine.examination import examine
from coimport.engine.promise import RUNS_OF_THE_WHOLE_CELL, promised_programs
from coimport.model.attempts import Phase
from coimport.model.findings import Severity
from coimport.model.records import Excuse
from helpers.recorded import Replayer, check_request, release_request
from helpers.tools import unavailable

as_check_and_as_release = pytest.mark.parametrize("request_for", [check_request, release_request])


@pytest.fixture(autouse=True)
def on_linux():
    if sys.platform != "linux":  # the logs give signals by Linux's numbers
        unavailable("this needs Linux")


def examined(fault, request_for, **options):
    replayer = Replayer(fault)
    return examine(replayer, request_for(replayer.inventory, **options))


def only_finding(fault, request_for, **options):
    (finding,) = examined(fault, request_for, **options).findings
    return finding


@as_check_and_as_release
def test_a_healthy_pair_passes(request_for):
    conclusion = examined("healthy", request_for)
    assert conclusion.findings == ()
    assert conclusion.gaps == ()


def test_a_healthy_release_keeps_every_promised_program():
    conclusion = examined("healthy", release_request)
    promised = promised_programs(conclusion.roster, conclusion.composer.request.terms)
    runs = {record.program: record.runs for record in conclusion.records}
    assert promised
    for program in promised:
        assert runs[program] >= program.runs


@as_check_and_as_release
def test_a_clash_is_told_in_the_one_order_that_fails(request_for):
    finding = only_finding("clash", request_for)
    assert finding.severity is Severity.ERROR
    assert finding.order == ("alpha", "beta")
    assert not finding.fails_alone


@as_check_and_as_release
def test_the_experiment_that_cures_a_clash_names_its_cause(request_for):
    finding = only_finding("clash", request_for)
    assert finding.rule == "process-state-changed"
    assert finding.culprits[0].file == "alpha/libalpha.so"


def test_without_experiments_a_clash_has_no_cause():
    assert only_finding("clash", check_request, diagnose=False).rule == "unexplained-clash"


@as_check_and_as_release
def test_what_fails_alone_is_no_clash(request_for):
    finding = only_finding("fails-alone", request_for)
    assert finding.rule == "fails-alone"
    assert finding.order == ("alpha",)
    assert finding.phase is Phase.IMPORT


@as_check_and_as_release
def test_a_crash_at_exit_names_the_library_that_was_being_torn_down(request_for):
    finding = only_finding("crash-at-exit", request_for)
    assert finding.severity is Severity.ERROR
    assert finding.phase is Phase.UNLOAD
    assert finding.stacks[0].frames[0].library == "alpha/libalpha.so"
    assert finding.culprits[0].file == "alpha/libalpha.so"


def test_one_crash_at_exit_leaves_the_orders_still_tested():
    passed = [record.order for record in examined("crash-at-exit", check_request).records if not record.failures]
    assert ("alpha", "beta") in passed
    assert ("beta", "alpha") in passed


@as_check_and_as_release
def test_a_fault_that_strikes_now_and_then_is_blamed_on_its_own_package(request_for):
    finding = only_finding("now-and-then", request_for, repeat=5)
    assert finding.severity is Severity.ERROR
    assert finding.order == ("alpha",)
    assert finding.fails_alone


def test_a_release_needs_no_repeat_setting_to_catch_it():
    assert only_finding("now-and-then", release_request).severity is Severity.ERROR


def test_a_peers_own_crash_is_a_warning():
    finding = only_finding("peers-crash-at-exit", release_request)
    assert finding.severity is Severity.WARNING
    assert finding.culprits[0].distribution == "beta"


@pytest.mark.parametrize("order", [("alpha", "beta"), ("beta", "alpha")])
def test_the_whole_cell_still_runs_beside_that_peer(order):
    records = examined("peers-crash-at-exit", release_request).records
    record = next(record for record in records if record.order == order)
    assert record.runs == RUNS_OF_THE_WHOLE_CELL
    assert record.excuse is Excuse.PEERS_OWN


def test_the_same_crash_is_an_error_where_nothing_is_a_peer():
    assert only_finding("peers-crash-at-exit", check_request).severity is Severity.ERROR
