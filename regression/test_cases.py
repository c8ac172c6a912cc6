"""Runs `coimport check`, or `coimport why`, on each case in cases.toml, as a user would."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from coimport.install.environments import provide_environment, provide_site
from coimport.install.interpreters import find_interpreter
from coimport.install.resolve import name_of
from coimport.model.targets import Platform, Target, host_target
from coimport.support.conda import install_conda_packages
from helpers.tools import coimport, require

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))

BYSTANDER, ITS_MODULE = "pyyaml==6.0.2", "yaml"  # a native package that every program imports first


def cases(wanted):
    return [
        pytest.param(case, id=name, marks=[getattr(pytest.mark, each) for each in case.get("sets", ())])
        for name, case in CASES.items()
        if wanted(case)
    ]


def examine(case, requirements, folder):
    require(*case.get("needs", ()))
    ran = why(case, requirements, folder) if "program" in case else check(case, requirements, folder)
    print(ran.text)
    return ran


def why(case, requirements, folder):
    (folder / "app.py").write_text(f"import {ITS_MODULE}\n{case['program']}")
    python = python_with(case, [*requirements, BYSTANDER], folder)
    flags = [f"--{key}={case[key]}" for key in ("repeat", "timeout") if key in case]
    ran = coimport("why", "--json=result.json", *flags, "--", python, "app.py", cwd=folder, with_json=False)
    ran.result = json.loads((folder / "result.json").read_text())
    return ran


def python_with(case, requirements, folder):
    if "conda" not in case:
        platform = Platform(case.get("platform", "linux"))
        return provide_environment(find_interpreter(platform, case["python"]), requirements).python
    install_conda_packages(case["conda"], host_target(), folder / "conda")
    python = folder / "conda" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", "-q", "--python", python, *requirements], check=True)
    return python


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
    return coimport("check", *requirements, *flags)


@pytest.mark.parametrize("case", cases(lambda case: "rule" in case))
def test_fault_is_named(case, tmp_path):
    ran = examine(case, case["requirements"], tmp_path)
    assert ran.code == 1
    assert ran.first["rule"] == case["rule"]
    culprit = ran.first["culprits"][0]
    assert any(name.lower() in f"{culprit['distribution']} {culprit['file']}".lower() for name in case["culprit"])
    assert "phase" not in case or ran.first["phase"] in case["phase"]
    assert case.get("says", "") in f"{ran.first['message']} {ran.first['mechanism']} {ran.first['fix']}"
    assert name_of(BYSTANDER) not in [culprit["distribution"] for culprit in ran.first["culprits"]]
    errors = [finding for finding in ran.result["findings"] if finding["severity"] == "error"]
    assert len(errors) == 1


@pytest.mark.parametrize("case", cases(lambda case: "fixed" in case or "rule" not in case))
def test_healthy_or_fixed_wheels_pass(case, tmp_path):
    pins = {name_of(pin): pin for pin in (*case["requirements"], *case.get("fixed", ()))}
    assert examine(case, pins.values(), tmp_path).code == 0
