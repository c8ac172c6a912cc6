"""What a result was made on."""

import datetime
import platform

from coimport import __version__
from coimport.model.environments import Environment
from coimport.model.results import System
from coimport.model.targets import host_target


def describe_system(environment: Environment | None) -> System:
    """Describe this machine and the environment's Python. Without an environment, the Python is coimport's own."""
    here = host_target()
    target = environment.interpreter.target if environment else here
    machine = f"{platform.system()} {platform.release()} {platform.machine()}"
    if (target.platform, target.arch) == (here.platform, here.arch):
        libc = target.libc or " ".join(platform.libc_ver()).strip()
    else:
        machine, libc = f"{target.platform} {target.arch}, on {machine}", ""
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    return System(machine, libc, f"{target.python}{target.abi_flags}", __version__, today)
