"""From a seed and a name such as "faulty-7" to a release."""

import random
from collections.abc import Callable
from pathlib import Path

from escapes import healthy
from escapes.covers import COVERS
from escapes.faults import FAULTS
from escapes.release import Release, Shape
from escapes.triggers import MOMENTS, TRIGGERS, Trigger, plant

Kind = Trigger | Callable[[Release], None]

# A trigger has five moments, so it is dealt more often.
DECKS: dict[str, list[Kind]] = {"faulty": [*TRIGGERS, *TRIGGERS, *FAULTS], "healthy": [*healthy.HEALTHY]}
_SHARE_UNDER_COVER = 0.25


def kind_name(kind: Kind) -> str:
    function = kind.condition if isinstance(kind, Trigger) else kind
    return function.__name__.replace("_", "-")


def deal(seed: int, name: str) -> Kind:
    """Choose a release's kind. All are dealt before any comes again."""
    group, _, number = name.partition("-")
    deck = list(DECKS[group])
    random.Random(seed).shuffle(deck)
    return deck[int(number) % len(deck)]


def generate(seed: int, name: str, folder: Path) -> Release:
    chance, kind = random.Random(f"{seed} {name}"), deal(seed, name)
    shape = Shape.draw(chance)
    if not isinstance(kind, Trigger):
        release = Release(shape, chance, folder)
        kind(release)
        if name.startswith("healthy"):
            healthy.add_programs(release)
        return release

    moment = chance.choice(list(MOMENTS))
    release = Release(kind.fit(shape, moment, chance), chance, folder)
    condition = kind.condition(release)
    plant(release, condition, moment)
    # In that order the peer's crash at exit would come first, and no user would see ours.
    is_ours_first = condition.imports[0].startswith("import ours") and condition.installed is None
    if chance.random() < _SHARE_UNDER_COVER and not (moment == "exit" and is_ours_first):
        cover = chance.choice(COVERS)
        cover(release)
        release.details.append(f"under cover of {kind_name(cover)}")
    return release
