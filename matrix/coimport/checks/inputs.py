"""The user's own files for a check. They are read before anything is installed, so that a mistake shows at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.checks.options import CheckOptions
from coimport.engine.exercises import read_exercises
from coimport.errors import UnreadableError, UsageError
from coimport.model.binaries import Binary
from coimport.model.scenarios import Exercise
from coimport.peers.profiles import Profiles, load_profiles
from coimport.plan.selection import Selection
from coimport.scan.inventory import read_library

_PRELOADED = "--preload"


@dataclass(frozen=True)
class Inputs:
    selection: Selection
    options: CheckOptions
    profiles: Profiles
    exercises: Mapping[str, Exercise]
    preloaded: tuple[Binary, ...]


def read_inputs(selection: Selection, options: CheckOptions) -> Inputs:
    preloaded = tuple(_read_preloaded(path, selection) for path in options.preload)
    return Inputs(selection, options, load_profiles(options.profiles), read_exercises(options.exercises), preloaded)


def _read_preloaded(path: Path, selection: Selection) -> Binary:
    try:
        binary = read_library(path.absolute())
    except UnreadableError as error:
        raise UsageError(error.message, error.hint) from error
    if binary.platform is not selection.system:
        raise UsageError(f"{path} is a {binary.platform} library", f"Pass --platform {binary.platform}.")
    return replace(binary, distribution=_PRELOADED)
