"""The pure judgement, over generated plans."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from coimport.commands.gate import as_result
from coimport.engine.promise import promised_programs
from coimport.gate.contents import named_files
from coimport.gate.folder import Folder
from coimport.gate.judgement import Release, judge
from coimport.gate.promise import terms_of
from coimport.model.attempts import Status
from coimport.model.builtin_controls import builtin_controls
from coimport.model.config import Config
from coimport.model.findings import Finding, Gap, Severity, Verdict
from coimport.model.ledger import LedgerEntry, State
from coimport.model.plans import Peer, Plan
from coimport.model.programs import Entry, Partner, Roster
from coimport.model.records import ScenarioRecord
from coimport.model.results import SCHEMA, ControlRecord, Evidence, Source, WheelRecord
from coimport.model.scenarios import Ending
from coimport.model.targets import Depth, Platform, Toolchain
from coimport.plan.cells import cells_of
from coimport.plan.files import plan_digest

SOURCE = Source("c" * 40, False, "d" * 64)
PEER = Peer("peer", ("peer==1",), ("peer",), distributions=("peer",))
PASSED = ScenarioRecord(("peer", "demo"), Ending.ALIVE, Status.PASS, 1, 0, subject="demo")
ROSTER = Roster((Entry("demo", "demo"),), (Partner("peer", ("peer",)),))
TAGS = {Platform.LINUX: "manylinux_2_28_x86_64", Platform.WINDOWS: "win_amd64", Platform.MACOS: "macosx_11_0_arm64"}
ERROR = Finding("library-name-clash", Severity.ERROR, "It failed.")

# Each is enough to block, whatever else happens.
DAMAGES = [
    {"plan_digest": "other"},
    {"source": replace(SOURCE, commit="e" * 40)},
    {"source": replace(SOURCE, dirty=True)},
    {"source": replace(SOURCE, digest="other")},
    {"verdict": Verdict.FAIL},
    {"findings": (ERROR,)},
    {"findings": (replace(ERROR, severity=Severity.WARNING, waived="by nobody"),)},
    {"incomplete": (Gap("It did not run."),)},
    {"scenarios": ()},
    {"scenarios": (PASSED,)},
    {"controls": ()},
    {"roster": None},
    {"ledger": ()},
    {"wheels": ()},
    {"peers": ()},
    {"depth": Depth.NONE},
    {"artifacts": {"demo-1.tar.gz": "f" * 64}},
    {"cell": "unplanned"},
]
ADDITIONS = [
    ("scenarios", replace(PASSED, failures=1)),
    ("scenarios", replace(PASSED, status=Status.HOST_GAP)),
    ("controls", ControlRecord("broken", ERROR.rule, Verdict.PASS, True)),
    ("controls", ControlRecord("broken", ERROR.rule, Verdict.FAIL, True)),
]


def promised_records(cell, config):
    for program in promised_programs(ROSTER, terms_of(cell, config)):
        yield replace(PASSED, order=program.order, program=program, runs=program.runs)


def caught_controls(cell):
    for control in builtin_controls(cell.target):
        finding = Finding(control.rule, Severity.ERROR, "It failed.", phase=next(iter(control.phases), None))
        yield ControlRecord(control.name, control.rule, Verdict.FAIL, True, (finding,))


@st.composite
def passing_runs(draw):
    config = Config(
        platforms=tuple(draw(st.sets(st.sampled_from(Platform), min_size=1))),
        toolchains=draw(st.sampled_from([{}, {Platform.WINDOWS: (Toolchain.MSVC, Toolchain.MINGW)}])),
    )
    pythons = draw(st.sets(st.sampled_from(["3.11", "3.12", "3.13"]), min_size=1))
    cells = [replace(cell, peers=(PEER,)) for cell in cells_of(config, pythons, draw(st.sampled_from([None, 12])))]
    plan = Plan(SCHEMA, "", tuple(cells))
    evidence, files = {}, {}
    for cell in cells:
        name = f"demo-1-{cell.build.id.partition('-')[0]}-abi3-{TAGS[cell.target.platform]}.whl"
        wheels = (WheelRecord("demo", name, f"hash of {cell.build.id}"),)
        found = Evidence(
            SCHEMA,
            cell.id,
            plan_digest(plan),
            SOURCE,
            Verdict.PASS,
            Depth.NATIVE,
            (),
            (),
            wheels,
            tuple(promised_records(cell, config)),
            tuple(caught_controls(cell)),
            (PEER,),
            ledger=(LedgerEntry("demo", name, State.IMPORTED, is_release_file=True),),
            roster=ROSTER,
        )
        evidence[f"evidence/{cell.id}.json"] = found
        files |= named_files(found, cell)
    return Folder(evidence, {}, files, {}, frozenset()), Release(config, plan, SOURCE)


def decide(folder, release):
    return as_result(judge(folder, release), release)


seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


@seeded
@given(passing_runs(), st.data())
def test_a_whole_run_passes_in_any_order_and_with_identical_copies(run, data):
    folder, release = run
    shuffled = dict(data.draw(st.permutations(list(folder.evidence.items()))))
    shuffled["evidence/copy.json"] = data.draw(st.sampled_from(list(shuffled.values())))
    result = decide(replace(folder, evidence=shuffled), release)
    assert (result.verdict, result.findings, result.partial) == (Verdict.PASS, (), False)
    assert result == decide(folder, release)


@seeded
@given(passing_runs(), st.data())
def test_damage_to_any_cell_blocks_even_beside_a_good_copy(run, data):
    folder, release = run
    path = data.draw(st.sampled_from(sorted(folder.evidence)))
    target = data.draw(st.sampled_from([path, "evidence/copy.json"]))
    added = [{part: (*getattr(folder.evidence[path], part), record)} for part, record in ADDITIONS]
    for damage in (*DAMAGES, *added):
        damaged = {**folder.evidence, target: replace(folder.evidence[path], **damage)}
        assert decide(replace(folder, evidence=damaged), release).verdict is not Verdict.PASS, damage


@seeded
@given(passing_runs(), st.data())
def test_losing_files_is_incomplete_and_changing_one_fails(run, data):
    folder, release = run
    lost = data.draw(st.sets(st.sampled_from(sorted({*folder.evidence, *folder.files})), min_size=1))
    evidence, files = ({k: v for k, v in part.items() if k not in lost} for part in (folder.evidence, folder.files))
    assert decide(replace(folder, evidence=evidence, files=files), release).verdict is Verdict.INCOMPLETE
    changed = {**folder.files, data.draw(st.sampled_from(sorted(folder.files))): "other"}
    assert decide(replace(folder, files=changed), release).verdict is Verdict.FAIL
