"""The smallest change of one version that makes a set of packages work together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from coimport.install.releases import releases_of
from coimport.model.findings import Verdict
from coimport.model.targets import Target
from coimport.support import progress
from coimport.versions.edges import Verdicts, untried_between

_MOST_TRIES = 16
# How far from the present release to try. Tries that are left after the strides go to the releases jumped over.
_DISTANCES = (0, 2, 8, 26, 80, *range(_MOST_TRIES))


@dataclass
class _Direction:
    """One package's newer releases, or its older ones, nearest first."""

    name: str
    releases: list[Version]
    verdicts: Verdicts = field(default_factory=dict)

    def positions(self, verdict: Verdict) -> list[int]:
        return sorted(index for index, seen in self.verdicts.items() if seen is verdict)


@dataclass(frozen=True)
class _Search:
    pins: Mapping[str, str]
    directions: Sequence[_Direction]
    judge: Callable[[Mapping[str, str]], Verdict]

    def first_that_passes(self) -> _Direction | None:
        for distance in _DISTANCES:
            for direction in self.directions:
                if self.passes(direction, distance):
                    return direction
        return None

    def nearest_pass(self, direction: _Direction) -> int:
        """Bisect between the direction's nearest pass and the failure before it."""
        while True:
            high = direction.positions(Verdict.PASS)[0]
            low = max((index for index in direction.positions(Verdict.FAIL) if index < high), default=-1)
            index = untried_between(low, high, direction.verdicts)
            if index is None or not self._has_tries():
                return high
            self.passes(direction, index)

    def passes(self, direction: _Direction, distance: int) -> bool:
        index = min(distance, len(direction.releases) - 1)
        if index not in direction.verdicts and self._has_tries():
            progress.announce(f"trying {direction.name} {direction.releases[index]}")
            direction.verdicts[index] = self.judge({**self.pins, direction.name: str(direction.releases[index])})
        return direction.verdicts.get(index) is Verdict.PASS

    def _has_tries(self) -> bool:
        return sum(len(direction.verdicts) for direction in self.directions) < _MOST_TRIES


def nearest_working_pins(
    pins: Mapping[str, str],
    movable: Sequence[str],
    target: Target,
    judge: Callable[[Mapping[str, str]], Verdict],
    options: Sequence[str] = (),
    ranges: Mapping[str, str] | None = None,
) -> dict[str, str] | None:
    """Return `pins` with one of `movable`, likeliest first, moved to a release that was seen to pass.

    `options` are those of a requirements file. `ranges` holds specifiers that a package must stay within.
    """
    directions = []
    for name in dict.fromkeys(movable):
        releases, current = releases_of(name + (ranges or {}).get(name, ""), target, options), Version(pins[name])
        if newer := [release for release in releases if release > current]:
            directions.append(_Direction(name, newer))
        if older := [release for release in releases if release < current]:
            directions.append(_Direction(name, older[::-1]))
    search = _Search(pins, directions, judge)
    best = search.first_that_passes()
    if best is None:
        return None
    index = search.nearest_pass(best)
    for other in directions:  # the same package may pass sooner in the other direction
        if other.name == best.name and other is not best and index and search.passes(other, index - 1):
            best, index = other, search.nearest_pass(other)
            break
    return {**pins, best.name: str(best.releases[index])}
