"""Puts one release before the oracle, and then before `coimport run` and `coimport gate`."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import tomlkit
from tests.helpers.wheels import make_wheel

from coimport.errors import MissingToolError
from escapes import oracle
from escapes.generate import deal, generate, kind_name
from escapes.release import Release

_COMMANDS = (("run", "--wheels", "../dist", "--all"), ("gate", "coimport-out"))
_BLOCKING_CODES = (1, 3)


class Outcome(StrEnum):
    CAUGHT = "caught"
    PASSED = "passed"
    ESCAPED = "ESCAPED"
    FALSE_ALARM = "FALSE ALARM"
    NO_VERDICT = "NO VERDICT"  # coimport refused the input, or crashed
    UNCONFIRMED = "UNCONFIRMED"  # plain Python does not bear the generator out


@dataclass(frozen=True)
class Trial:
    name: str
    description: str
    outcome: Outcome
    said: str = ""

    @property
    def is_right(self) -> bool:
        return self.outcome in (Outcome.CAUGHT, Outcome.PASSED)

    def __str__(self) -> str:
        return f"{self.outcome:<12}{self.name:<12}{self.description}" + (f"\n{'':<24}{self.said}" if self.said else "")


def try_release(seed: int, name: str, scratch: Path, *, oracle_only: bool = False) -> Trial:
    release, is_faulty = generate(seed, name, scratch / name), name.startswith("faulty")
    description = f"{', '.join([kind_name(deal(seed, name)), *release.details])} ({release.shape})"
    # The build machine's files are not written yet, so the oracle is on a user's machine.
    try:
        is_confirmed = all(map(oracle.dies if is_faulty else oracle.passes, release.programs))
    except MissingToolError as error:
        return Trial(name, description, Outcome.UNCONFIRMED, error.message)
    if not release.programs or not is_confirmed:
        return Trial(name, description, Outcome.UNCONFIRMED)
    if oracle_only:
        return Trial(name, description, Outcome.CAUGHT if is_faulty else Outcome.PASSED)

    variables = _write(release, scratch)
    codes, said = _judge(release.folder, variables)
    if any(code not in (0, *_BLOCKING_CODES) for code in codes) or not said:
        return Trial(name, description, Outcome.NO_VERDICT, f"exit codes {codes}: see {name}/output.txt")
    if is_faulty:
        return Trial(name, description, Outcome.ESCAPED if 0 in codes else Outcome.CAUGHT, said)
    return Trial(name, description, Outcome.FALSE_ALARM if any(codes) else Outcome.PASSED, said if any(codes) else "")


def _write(release: Release, scratch: Path) -> dict[str, str]:
    """Write the wheels, the project and a script that repeats the trial. Return the build machine's variables."""
    folder = release.folder
    for place, wheels in (("dist", release.wheels), ("index", release.index)):
        for wheel in wheels:
            make_wheel(
                folder / place, wheel.name, wheel.files, wheel.version, wheel.tag, wheel.requires, wheel.requires_python
            )
    for name, content in {**release.project, "coimport.toml": tomlkit.dumps(release.config)}.items():
        oracle.write_file(folder / "project" / name, content)
    oracle.write_file(folder / "uv.toml", "no-index = true\n")
    oracle.write_file(folder / "users-program.py", release.programs[0].source + "\n")
    variables = {
        "UV_CONFIG_FILE": str(folder / "uv.toml"),
        "UV_FIND_LINKS": str(folder / "index"),
        "UV_CACHE_DIR": str(scratch / "uv-cache"),
        "COIMPORT_CACHE": str(scratch / "coimport-cache"),
        **release.variables,
    }
    lines = [shlex.join(["rm", "-f", str(folder / "struck")]), shlex.join(["cd", str(folder / "project")])]
    lines += [shlex.join(["export", f"{name}={value}"]) for name, value in variables.items()]
    lines += [shlex.join(["coimport", *command]) for command in _COMMANDS]
    oracle.write_file(folder / "again.sh", "\n".join(lines) + "\n")
    return variables


def _judge(folder: Path, variables: dict[str, str]) -> tuple[list[int], str]:
    """Give both exit codes, and the first reason that either command had to block. After a crash it is empty."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")} | variables
    codes, reasons = [], []
    with (folder / "output.txt").open("wb") as output:
        for command in _COMMANDS:
            saved = folder / f"{command[0]}.json"
            line = [sys.executable, "-P", "-m", "coimport", *command, "--json", saved]
            done = subprocess.run(line, cwd=folder / "project", env=environment, stdout=output, stderr=output)
            codes.append(done.returncode)
            if not saved.exists() or b"internal error: " in saved.read_bytes():
                return codes, ""
            result = json.loads(saved.read_bytes())
            errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
            reasons += [f"{error['rule']}: {error['message']}" for error in errors]
            reasons += [f"incomplete: {gap['message']}" for gap in result["incomplete"]]
    return codes, f"run {codes[0]}, gate {codes[1]}. {''.join(reasons[:1])[:200]}"
