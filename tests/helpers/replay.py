"""Plays a workflow's jobs on this machine. `run:` lines run as written; the few actions used are stood in for."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from coimport.install.uv import run_uv
from helpers.adopters import git


@dataclass
class Job:
    workspace: Path
    temp: Path
    environment: dict
    context: dict
    failed: bool = False
    log: str = ""
    outputs: dict = field(default_factory=dict)

    @property
    def summary(self):
        return Path(self.environment["GITHUB_STEP_SUMMARY"]).read_text("utf-8")

    def expand(self, text):
        """An expression that the replay does not know is an error."""
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: self.context[found[1]], str(text))


def make_image(folder, requirements):
    """Third-party packages for every job's Python. They only save time: a job's `pip install` finds them there."""
    finished = run_uv("pip", "install", "--python", sys.executable, "--target", folder, "pip", *requirements)
    assert finished.returncode == 0, finished.output
    return folder


class Replay:
    def __init__(self, repository, workflow, scratch, image, inputs=None):
        self.repository, self.scratch, self.image = repository, scratch, image
        self.inputs = {f"inputs.{name}": value for name, value in (inputs or {}).items()}
        self.workflow = yaml.safe_load((repository / workflow).read_text("utf-8"))
        self.artifacts = scratch / "artifacts"
        self.artifacts.mkdir(parents=True)

    def plan_and_build(self, name="build"):
        plan = self.play("plan")
        assert not plan.failed, plan.log
        assert self.workflow["jobs"][name]["strategy"]["matrix"] == "${{ fromJSON(needs.plan.outputs.matrix) }}"
        legs = json.loads(plan.outputs["matrix"])["include"]
        for leg in legs:
            job = self.play(name, {f"matrix.{key}": value for key, value in (leg | {"builder": "host"}).items()})
            assert not job.failed, job.log
        return [leg["build"] for leg in legs]

    def play(self, name, context=()):
        definition = self.workflow["jobs"][name]
        job = self._new_job(self.inputs | dict(context))
        for step in definition["steps"]:
            wanted = {None: not job.failed, "always()": True}
            wanted |= {"runner.os != 'Windows'": not job.failed, "runner.os == 'Windows'": False}
            wanted |= {f"needs.{each}.result != 'success'": False for each in definition.get("needs", ())}
            wanted |= {key: value and not job.failed for key, value in job.context.items() if key.startswith("matrix.")}
            if wanted[step.get("if")]:
                self._run(job, step) if "run" in step else self._use(job, step)
        if not job.failed:
            job.outputs = {key: job.expand(value) for key, value in definition.get("outputs", {}).items()}
        return job

    def _new_job(self, context):
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        workspace, temp = home / "work", home / "temp"
        for folder in (workspace, temp):
            folder.mkdir()
        (home / "summary").touch()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
        environment |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(home / "summary"), "CI": "true"}
        environment |= {"RUNNER_TEMP": str(temp), "PIP_NO_COMPILE": "1", **self.workflow.get("env", {})}
        return Job(workspace, temp, environment, {"runner.temp": str(temp), **context})

    def _run(self, job, step):
        assert "${{" not in step["run"]
        output = job.temp.with_name("output")
        output.write_text("")
        variables = {name: job.expand(value) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=job.workspace,
            env=job.environment | variables | {"GITHUB_OUTPUT": str(output)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        job.log += f"$ {step['run']}\n{done.stdout}"
        job.failed |= done.returncode != 0
        for key, _, value in re.findall(r"^([\w-]+)<<(\S+)\n(.*?)\n\2$", output.read_text(), re.MULTILINE | re.DOTALL):
            job.context[f"steps.{step.get('id')}.outputs.{key}"] = value

    def _use(self, job, step):
        inputs = {key: job.expand(value) for key, value in step.get("with", {}).items()}
        actions = {
            "actions/checkout": self._checkout,
            "actions/setup-python": self._setup_python,
            "actions/upload-artifact": self._upload,
            "actions/download-artifact": self._download,
        }
        actions[step["uses"].partition("@")[0]](job, inputs)

    def _checkout(self, job, inputs):
        git(job.workspace, "clone", "--quiet", self.repository, ".")

    def _setup_python(self, job, inputs):
        home = job.temp.with_name("python")
        if home.exists():
            return
        venv.create(home, symlinks=True)
        (next(home.glob("lib/*/site-packages")) / "image.pth").write_text(str(self.image))
        (home / "bin/uv").symlink_to(self.image / "bin/uv")
        (home / "bin/nox").write_text(f'#!/bin/sh\nexec "{home}/bin/python" -m nox "$@"\n')
        (home / "bin/nox").chmod(0o755)
        own_tools = str(Path(sys.executable).parent)  # a job must install coimport itself
        others = [folder for folder in os.environ["PATH"].split(os.pathsep) if folder != own_tools]
        job.environment["PATH"] = os.pathsep.join([str(home / "bin"), *others])

    def _upload(self, job, inputs):
        path, stored = job.workspace / inputs["path"], self.artifacts / inputs["name"]
        shutil.rmtree(stored, ignore_errors=True)
        if path.is_dir():
            hidden = None if inputs.get("include-hidden-files") == "True" else shutil.ignore_patterns(".*")
            shutil.copytree(path, stored, ignore=hidden)
        elif path.exists():
            stored.mkdir()
            shutil.copy(path, stored)

    def _download(self, job, inputs):
        assert "name" in inputs or inputs["merge-multiple"] == "True"
        found = sorted(self.artifacts.glob(inputs.get("name") or inputs["pattern"]))
        job.failed |= "name" in inputs and not found
        for stored in found:
            shutil.copytree(stored, job.workspace / inputs["path"], dirs_exist_ok=True)
