"""What a result was made on."""

import datetime
import platform

from coimport import __version__
from coimport.model.environments import Environment
from coimport.model.results import System
from coimport.model.targets import host_target


def describe_system(environment: Environment | None) -> System:
    """Without an environment nothing ran, and the Python is coimport's own."""
    here = host_target()
    target = environment.interpreter.target if environment else here
    machine = f"{platform.system()} {platform.release()} {platform.machine()}"
    is_native = (target.platform, target.arch) == (here.platform, here.arch)
    return System(
        machine if is_native else f"{target.platform} {target.arch}, on {machine}",
        (target.libc or " ".join(platform.libc_ver()).strip()) if is_native else "",
        f"{target.python}{target.abi_flags}",
        __version__,
        datetime.datetime.now(datetime.UTC).date().isoformat(),
    )
