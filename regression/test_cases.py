"""Runs `coimport check` on each case in cases.toml, as a user would."""

import tomllib
from pathlib import Path

import pytest

from coimport.install.environments import provide_site
from coimport.install.resolve import name_of
from coimport.model.targets import Platform, Target
from helpers.tools import coimport, require

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))


def cases(wanted):
    return [
        pytest.param(case, id=name, marks=[getattr(pytest.mark, each) for each in case.get("sets", ())])
        for name, case in CASES.items()
        if wanted(case)
    ]


def check(case, requirements, folder):
    platform = case.get("platform", "linux")
    if platform == "windows":
        require("wine")
    flags = [
        f"--platform={platform}",
        f"--python={case['python']}",
        *(f"--import={each}" for each in case.get("imports", ())),
    ]
    flags += [f"--{key}={case[key]}" for key in ("repeat", "timeout") if key in case]
    for module, source in case.get("exercise", {}).items():
        (folder / f"{module}.txt").write_text(source)
        flags.append(f"--exercise={module}={folder / module}.txt")
    if preload := case.get("preload"):
        site = provide_site(Target(Platform(platform), "x86_64", preload["python"]), [preload["requirement"]])
        flags.append(f"--preload={site / preload['member']}")
    ran = coimport("check", *requirements, *flags)
    print(ran.text)
    return ran


@pytest.mark.parametrize("case", cases(lambda case: "rule" in case))
def test_fault_is_named(case, tmp_path):
    ran = check(case, case["requirements"], tmp_path)
    assert ran.code == 1
    assert ran.first["rule"] == case["rule"]
    culprit = ran.first["culprits"][0]
    assert any(name.lower() in f"{culprit['distribution']} {culprit['file']}".lower() for name in case["culprit"])
    assert "phase" not in case or ran.first["phase"] in case["phase"]
    errors = [finding for finding in ran.result["findings"] if finding["severity"] == "error"]
    assert len(errors) == 1


@pytest.mark.parametrize("case", cases(lambda case: "fixed" in case or "rule" not in case))
def test_healthy_or_fixed_wheels_pass(case, tmp_path):
    pins = {name_of(pin): pin for pin in (*case["requirements"], *case.get("fixed", ()))}
    assert check(case, pins.values(), tmp_path).code == 0
