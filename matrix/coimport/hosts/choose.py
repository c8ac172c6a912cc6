"""Picks the host for an environment."""

from coimport.hosts.base import Host
from coimport.hosts.posix import PosixHost
from coimport.hosts.windows import WindowsHost
from coimport.hosts.wine_host import WineHost
from coimport.model.environments import Environment
from coimport.model.targets import Depth, Platform


def host_for(environment: Environment) -> Host:
    if environment.interpreter.depth is Depth.WINE:
        return WineHost(environment)
    if environment.interpreter.target.platform is Platform.WINDOWS:
        return WindowsHost(environment)
    return PosixHost(environment)
