"""Real evidence, damaged in each way that must block."""

import json
import shutil
from dataclasses import replace

import pytest

from coimport.commands.gate import run_gate
from coimport.config.load import load_project
from coimport.model.config import Policy, Waiver
from coimport.support.files import file_sha256
from helpers.adopters import commit_all, make_sdist
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

CLASH = {
    "rule": "library-name-clash",
    "severity": "error",
    "message": "They clash.",
    "order": ["light", "tiny"],
    "culprits": [{"distribution": "light", "file": "libs/libx.so"}],
}


def only(out, folder):
    (path,) = (out / folder).iterdir()
    return path


def edit(path, change):
    change(value := json.loads(path.read_text()))
    path.write_text(json.dumps(value))


def evidence(change):
    return lambda out: edit(only(out, "evidence"), change)


def stating(**values):
    return evidence(lambda found: found.update(values))


def plan(change):
    return lambda out: edit(out / "plan.json", change)


def rewritten(folder, change):
    return lambda out: only(out, folder).write_bytes(change(only(out, folder).read_bytes()))


def failed_copy(out):
    copy = shutil.copy(only(out, "evidence"), out / "evidence/copy.json")
    edit(copy, lambda found: found.update(verdict="fail", findings=[CLASH]))


def softened_failure(found):
    found["scenarios"][-1].update(status="crash", failures=1)
    found["findings"] = [CLASH | {"severity": "warning"}]


def one_entry_for_two_outside_files(found):
    for folder in ("one", "two"):
        found["binaries"].append(found["binaries"][0] | {"file": f"../data/lib/{folder}/libx.so", "module": None})
    entry = next(entry for entry in found["ledger"] if entry["module"] == "tiny")
    found["ledger"].append(entry | {"file": "../../one/libx.so", "module": None})


def module_entry(**values):
    return evidence(lambda found: next(e for e in found["ledger"] if e["module"] == "tiny").update(values))


def gate(root, publishable=False, **settings):
    project = load_project(root)
    result = run_gate(
        root / "out", replace(project, config=replace(project.config, **settings)), publishable=publishable
    )
    return result.verdict.exit_code, "\n".join(each.message for each in (*result.findings, *result.incomplete))


DAMAGES = [
    (3, "no results for cp3", lambda out: only(out, "evidence").unlink()),
    (3, "has no evidence", lambda out: shutil.rmtree(out / "evidence")),
    (3, "is cut short", rewritten("evidence", lambda data: data[: len(data) // 2])),
    (3, "json is empty", rewritten("evidence", lambda data: b"")),
    (3, "is empty", rewritten("evidence", lambda data: b"{}")),
    (3, "is not JSON", rewritten("evidence", lambda data: b"[" * 100_000)),
    (3, "cannot be read", rewritten("evidence", lambda data: bytes(len(data)))),
    (3, "lacks 'scenarios'", evidence(lambda found: found.pop("scenarios"))),
    (3, "is malformed", stating(findings=None)),
    (3, "has schema 2", stating(schema=2)),
    (3, "no scenario that passed", stating(scenarios=[])),
    (3, "nothing was built or run", stating(depth="none")),
    (1, "duplicated with another result", failed_copy),
    (1, "from another commit", evidence(lambda found: found["source"].update(commit="0" * 40))),
    (1, "with uncommitted changes", evidence(lambda found: found["source"].update(dirty=True))),
    (1, "from another plan", stating(plan_digest="0" * 64)),
    (1, "which is not in the plan", stating(cell="cp39-win_amd64-msvc")),
    (1, "They clash.", stating(verdict="fail", findings=[CLASH])),
    (1, "says pass, but its own findings make it fail", stating(findings=[CLASH])),
    (1, "says fail, but its own findings make it pass", stating(verdict="fail")),
    (1, "no finding accounts for it", evidence(lambda found: found["scenarios"][0].update(failures=1))),
    (1, "and no finding accounts", evidence(softened_failure)),
    (1, "They clash", stating(findings=[CLASH | {"severity": "warning", "waived": "trust me"}])),
    (1, "other peers or versions", stating(peers=[])),
    (3, "the control aborts passed", evidence(lambda found: found["controls"][0].update(verdict="pass"))),
    (3, "the control aborts has no result", stating(controls=[])),
    (
        3,
        "did not fail by fails-alone",
        evidence(lambda found: found["controls"][0]["findings"][0].update(phase="unload")),
    ),
    (3, "does not say whether", evidence(lambda found: found.pop("ledger"))),
    (3, "from an earlier coimport", evidence(lambda found: found.pop("roster"))),
    (3, "does not say whether tiny.cpython", stating(ledger=[])),
    (3, "whether ../data/lib/two/libx.so was", evidence(one_entry_for_two_outside_files)),
    (3, "no test loaded tiny: no GPU", module_entry(state="left-out", reason="no GPU")),
    (3, "no test loaded tiny", module_entry(state="scanned", excused=True)),
    (3, "state has an unexpected value", module_entry(state="trusted")),
    (3, "depth has an unexpected value", stating(depth="emulated")),
    (1, "built with --no-isolate", stating(no_isolate=True)),
    (3, "ran only under Wine", stating(depth="wine")),
    (3, "was only scanned", stating(depth="scanned")),
    (1, "covers 0 of the project's 1 wheels", stating(wheels=[])),
    (1, "has changed since it was tested", rewritten("wheels", lambda data: data + b"\0")),
    (3, ".whl is missing", lambda out: only(out, "wheels").unlink()),
    (1, "wheels/tiny-2-py3-none-any.whl is untested", lambda out: make_wheel(out / "wheels", "tiny", {}, "2")),
    (1, "wheels/old/tiny-1.0", lambda out: shutil.copytree(out / "wheels", out / "wheels/old")),
    (1, "wheels/tiny.tar.gz is untested", lambda out: (out / "wheels/tiny.tar.gz").touch()),
    (1, "wheels/link is untested", lambda out: (out / "wheels/link").symlink_to(out)),
    (1, "test-wheels/x/", lambda out: make_wheel(out / "test-wheels/x", "tiny", {})),
    (1, "artifacts/extra-1.0-py3-none-any.whl has changed", rewritten("artifacts", lambda data: data + b"\0")),
    (3, "artifacts/extra-1.0-py3-none-any.whl is missing", lambda out: only(out, "artifacts").unlink()),
    (1, "artifacts/more is untested", lambda out: (out / "artifacts/more").touch()),
    (3, "plan.json is missing", lambda out: (out / "plan.json").unlink()),
    (1, "which the config asks for", plan(lambda locked: locked["cells"].clear())),
    (1, "it lacks the peer light", plan(lambda locked: locked["cells"][0]["peers"].clear())),
    (1, "Uncommitted here: tiny.c", lambda out: write_files(out.parent, {"tiny.c": ""})),
    (1, "was tested, and this is", lambda out: commit_all(out.parent)),
]


@pytest.mark.parametrize(("code", "words", "damage"), DAMAGES, ids=[words for _, words, _ in DAMAGES])
def test_damage_blocks_with_its_own_message(root, code, words, damage):
    damage(root / "out")
    found, messages = gate(root)
    assert words in messages
    assert found == code, messages


def test_the_command_passes_whole_evidence_with_no_index_or_compiler(root, tmp_path):
    write_files(root, {"out/evidence/.0123.part": "{"})
    git_alone = tmp_path / "bin"
    git_alone.mkdir()
    (git_alone / "git").symlink_to(shutil.which("git"))
    ran = coimport("gate", "out", cwd=root, env={"PATH": str(git_alone), "UV_OFFLINE": "1"})
    assert (ran.code, ran.rules, ran.result["partial"]) == (0, ["unpublishable-wheel"], False)
    assert [cell["verdict"] for cell in ran.result["cells"]] == ["pass"]


def test_the_commands_other_exit_codes(root):
    refused = coimport("gate", "out", "--publishable", cwd=root)
    assert (refused.code, refused.first["reproduce"]) == (1, "coimport gate out --publishable")
    assert coimport("gate", "nowhere", cwd=root).code == 2
    only(root / "out", "evidence").unlink()
    partial = coimport("gate", "out", cwd=root)
    assert (partial.code, partial.result["partial"]) == (3, True)


def test_a_policy_can_accept_wine_or_require_exercises(root):
    strict = Policy(require_exercises=True)
    assert gate(root, policy=strict)[0] == 0
    evidence(lambda found: found["wheels"][0].update(exercised=False))(root / "out")
    assert gate(root)[0] == 0
    code, messages = gate(root, policy=strict)
    assert (code, "tested by imports only" in messages) == (3, True)
    stating(depth="wine")(root / "out")
    assert gate(root, policy=Policy(depth="wine"))[0] == 0


@pytest.mark.parametrize(("culprit", "code"), [("Light", 0), ("libx.*", 0), ("libs/libx.so", 0), ("tiny", 1)])
def test_only_a_matching_waiver_in_the_config_counts(root, culprit, code):
    stating(findings=[CLASH | {"severity": "warning", "waived": "known"}])(root / "out")
    found, messages = gate(root, waivers=(Waiver("library-name-clash", culprit, "known"),))
    assert (found, "matches no finding" in messages) == (code, code == 1)


def test_a_peers_own_fault_does_not_block(root):
    def peer_dies_alone(found):
        record = next(record for record in found["scenarios"] if record["order"] == ["light"])
        record.update(status="crash", failures=1, rule="crash-at-exit", excuse="peers-own")
        found["findings"] = [CLASH | {"rule": "crash-at-exit", "severity": "warning", "order": ["light"]}]

    evidence(peer_dies_alone)(root / "out")
    assert gate(root)[0] == 0


@pytest.mark.parametrize(
    ("account", "code"),
    [
        ({"rule": CLASH["rule"], "excuse": "waived"}, 0),
        ({"rule": CLASH["rule"]}, 1),
        ({"rule": "fails-alone", "excuse": "waived"}, 1),
    ],
)
def test_a_waiver_covers_only_the_scenarios_of_its_own_finding(root, account, code):
    def fail(found):
        record = next(record for record in found["scenarios"] if record["order"] == ["light", "tiny"])
        record.update(status="crash", failures=1, **account)
        found["findings"] = [CLASH | {"severity": "warning", "waived": "known"}]

    evidence(fail)(root / "out")
    found, messages = gate(root, waivers=(Waiver(CLASH["rule"], "light", "known"),))
    assert found == code
    assert ("no finding accounts for it" in messages) == (code == 1)


def test_a_run_without_isolation_blocks_unless_the_config_asks_for_none(root):
    config = root / "coimport.toml"
    plain = config.read_text().partition("[[controls]]")[0]
    for text, code in [(plain, 1), (plain + 'isolation.scope = "none"', 0)]:
        config.write_text(text)
        ran = coimport("run", "--out", "out", "--no-isolate", cwd=root)
        gated = coimport("gate", "out", cwd=root)
        assert (ran.code, gated.code, "not-isolated" in gated.rules) == (0, code, code == 1), ran.text + gated.text


@pytest.mark.parametrize(("version", "code"), [("1.0.0", 0), ("1.1.dev1", 1)])
def test_an_sdist_of_another_version_than_the_built_wheels_blocks(root, version, code):
    sdist = make_sdist(root / "out/artifacts", "tiny", version)
    saved = only(root / "out", "evidence")
    evidence = json.loads(saved.read_text())
    evidence["artifacts"][sdist.name] = file_sha256(sdist)
    saved.write_text(json.dumps(evidence))
    gate = coimport("gate", "out", cwd=root)
    assert (gate.code, "is version 1.1.dev1" in gate.text) == (code, bool(code)), gate.text
