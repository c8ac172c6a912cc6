"""Timing of whole processes."""

import json
import os
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    beside: str
    result: str
    target: str
    met: bool

    def __str__(self) -> str:
        cells = (self.work, self.measured, self.beside, self.result, self.target, "yes" if self.met else "NO")
        return f"| {' | '.join(cells)} |"


def ratio_row(work: str, seconds: float, yardstick: str, beside: float, limit: float) -> Row:
    ratio = seconds / beside
    return Row(
        work, f"{seconds:.2f} s", f"{yardstick}, {beside:.2f} s", f"{ratio:.2f}x", f"at most {limit:g}x", ratio <= limit
    )


def program(name: str) -> str:
    return str(Path(sysconfig.get_path("scripts"), name))


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None, ok: int = 0) -> None:
    """Exit codes up to `ok` count as work done."""
    done = subprocess.run(command, env={**os.environ, **(env or {})}, cwd=cwd, capture_output=True, check=False)
    if not 0 <= done.returncode <= ok:
        raise SystemExit(f"{command} exited {done.returncode}:\n{(done.stdout + done.stderr).decode()[-3000:]}")


def coimport(command: str, *arguments: str | Path, env: Mapping[str, str] | None = None, ok: int = 0) -> Any:
    """Its JSON result."""
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        run(program("coimport"), command, "--json", result, *arguments, env=env, ok=ok)
        return json.loads(result.read_bytes())


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(*works: Callable[[], object], rounds: int = 7) -> list[float]:
    """They take turns, after one round of warm-up, so that a busy moment falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]
