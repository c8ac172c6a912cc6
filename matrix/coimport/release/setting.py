"""What is the same for every cell of a run, and how a cell's wheels are installed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.install.resolve import name_of
from coimport.model.config import Project
from coimport.model.environments import Environment
from coimport.model.plans import Cell
from coimport.model.scenarios import Exercise
from coimport.model.subjects import SubjectWheel
from coimport.peers.profiles import Profiles
from coimport.plan.pins import installable


@dataclass(frozen=True)
class Setting:
    """What is the same for every cell of a run."""

    project: Project
    profiles: Profiles
    exercises: Mapping[str, Exercise]
    command: str

    def rerun(self, cell: Cell) -> str:
        return f"{self.command} --cell {cell.id}"


def install_beside_peers(wheels: Sequence[SubjectWheel], cell: Cell, project: Project, *more: str) -> Environment:
    own = {built.distribution for built in wheels}
    pins = [pin for pin in installable(cell.peers, project.root) if name_of(pin) not in own]
    if cell.leaves_out and not pins:  # a dependency's pin has no peer to keep it
        pins = [cell.varied_pin]
    interpreter = find_interpreter(cell.target.platform, cell.python, cell.target.arch, cell.target.libc)
    return provide_environment(interpreter, [*(str(built.wheel) for built in wheels), *pins, *more])
