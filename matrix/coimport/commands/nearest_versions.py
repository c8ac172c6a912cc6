"""The smallest change of one version that makes a set of packages work together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from coimport.commands.release_search import Outcomes, untried_between
from coimport.install.releases import releases_of
from coimport.model.targets import Target
from coimport.support import progress

_MOST_TRIES = 16
_STRIDES = (0, 2, 8, 26, 80)


@dataclass
class _Direction:
    """One package's newer releases, or its older ones, nearest first."""

    name: str
    releases: list[Version]
    outcomes: Outcomes = field(default_factory=dict)

    @property
    def nearest_pass(self) -> int | None:
        return min((index for index, passed in self.outcomes.items() if passed), default=None)

    def before_nearest_pass(self) -> int | None:
        """What to try next, between the nearest pass and the failure before it."""
        if (high := self.nearest_pass) is None:
            return None
        low = max((index for index, passed in self.outcomes.items() if passed is False and index < high), default=-1)
        return untried_between(low, high, self.outcomes)


def nearest_working_pins(
    pins: Mapping[str, str],
    movable: Sequence[str],
    target: Target,
    passes: Callable[[Mapping[str, str]], bool | None],
    options: Sequence[str] = (),
    ranges: Mapping[str, str] | None = None,
) -> dict[str, str] | None:
    """`pins` with one of `movable`, likeliest first, moved. What is returned was seen to pass.

    `passes` gives None for pins that cannot be tested. `options` are those of a requirements file.
    `ranges` holds specifiers that a package must stay within.
    """
    directions = []
    for name in dict.fromkeys(movable):
        releases, current = releases_of(name + (ranges or {}).get(name, ""), target, options), Version(pins[name])
        newer, older = [each for each in releases if each > current], [each for each in releases if each < current]
        directions += [_Direction(name, found) for found in (newer, older[::-1]) if found]

    def has_tries() -> bool:
        return sum(len(each.outcomes) for each in directions) < _MOST_TRIES

    def attempt(direction: _Direction, distance: int) -> bool:
        index = min(distance, len(direction.releases) - 1)
        if index not in direction.outcomes and has_tries():
            progress.announce(f"trying {direction.name} {direction.releases[index]}")
            direction.outcomes[index] = passes({**pins, direction.name: str(direction.releases[index])})
        return bool(direction.outcomes.get(index))

    def narrowed(direction: _Direction) -> int:
        while has_tries() and (index := direction.before_nearest_pass()) is not None:
            attempt(direction, index)
        return direction.nearest_pass or 0

    # Tries that are left after the strides go to the near releases that they jumped over.
    distances = (*_STRIDES, *range(_MOST_TRIES))
    best = next((each for distance in distances for each in directions if attempt(each, distance)), None)
    if best is None:
        return None
    index = narrowed(best)
    for other in [each for each in directions if each.name == best.name and each is not best]:
        if index and attempt(other, index - 1):
            best, index = other, narrowed(other)
    return {**pins, best.name: str(best.releases[index])}
