"""A tox plugin. In a project with a coimport config it adds `matrix`, and an environment for each build."""

import sys
from collections.abc import Iterator
from pathlib import Path

from tox.config.loader.memory import MemoryLoader
from tox.config.sets import ConfigSet
from tox.config.types import Command, EnvList
from tox.plugin import impl
from tox.session.state import State

from coimport.adopt.runners import build_ids, run_command
from coimport.config.load import is_configured

_added: list[str] = []


@impl
def tox_extend_envs() -> Iterator[str]:
    # A generator: tox calls this before it knows the project's folder, and reads it afterwards.
    yield from _added


@impl
def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
    root = Path(core_conf["tox_root"])
    _added.clear()
    if not is_configured(root):
        return
    own = {section.name for section in state.conf.sections()}
    main = "coimport" if "matrix" in own else "matrix"
    environments = {main: [], **{build: ["--cell", build] for build in build_ids(root)}}
    if not Path(core_conf["config_file_path"]).exists():  # with no tox config, a bare `tox` can only mean this
        core_conf.loaders.append(MemoryLoader(env_list=EnvList([main])))
    for name, options in environments.items():
        _added.append(name)
        command = Command([*run_command(), *options, *(state.conf.pos_args(root) or ())])
        state.conf.memory_seed_loaders[name].append(_environment(command))


def _environment(command: Command) -> MemoryLoader:
    return MemoryLoader(
        description="build the wheels and test them beside their peers",
        base=[],  # the project's own defaults are for its tests
        base_python=[sys.executable],
        package="skip",
        pass_env=["*"],  # compilers, cibuildwheel, indexes and GitHub Actions are all set up through variables
        allowlist_externals=[sys.executable],
        interrupt_timeout=10.0,  # after Ctrl-C, time to end compilers and Wine
        commands=[command],
    )
