"""How two lock or requirements files differ on one target, and the mixes of the two."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.errors import UsageError
from coimport.install.environments import files_to_install
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import Item, Need, Requirements
from coimport.model.results import VersionChange
from coimport.peers.profiles import Profiles, load_profiles
from coimport.plan.selection import Selection, with_profiles
from coimport.support.secrets import without_secrets
from coimport.versions.trying import Trier


@dataclass(frozen=True)
class Comparison:
    old_file: Path
    old: Mapping[str, Item]  # every package that is installed, by name
    new: Mapping[str, Item]
    options: tuple[str, ...]  # of both files

    @property
    def changed(self) -> list[str]:
        names = sorted({*self.old, *self.new})
        return [name for name in names if not _is_same(self.old.get(name), self.new.get(name))]

    def mix(self, returned: Collection[str]) -> Requirements:
        """List the new packages, with those in `returned` as they were."""
        items = []
        for name in dict.fromkeys([*self.new, *self.old]):
            side = self.old if name in returned else self.new
            if name in side:
                items.append(side[name])
        return Requirements(tuple(items), self.options)

    def changes(self, at_fault: Collection[str] = ()) -> tuple[VersionChange, ...]:
        changes = []
        for name in self.changed:
            old, new = self.old.get(name), self.new.get(name)
            changes.append(VersionChange(name, _shown(old, new), _shown(new, old), name in at_fault))
        return tuple(changes)


def compare_with(old_file: Path, trier: Trier) -> Comparison:
    selection = trier.selection
    if selection.env or len(selection.files) != 1:
        hint = "Run it as: coimport check -r NEW --since OLD"
        raise UsageError("--since compares two files, so it needs one -r and no --env", hint)
    profiles, earlier = load_profiles(trier.options.profiles), replace(selection, files=(old_file,))
    options = dict.fromkeys([*selection.requirements.options, *earlier.requirements.options])
    # Each file's constraints have done their work once it is resolved, and would rule out the mixes.
    kept = tuple(option for option in options if not option.startswith("--constraint"))
    return Comparison(old_file, _installed_by(earlier, profiles), _installed_by(selection, profiles), kept)


def _installed_by(selection: Selection, profiles: Profiles) -> dict[str, Item]:
    interpreter = find_interpreter(selection.system, selection.python)
    wanted = with_profiles(selection.requirements, interpreter.target, profiles)
    given = {item.name: item for item in wanted.items}
    pins = {}
    for pin in files_to_install(interpreter, wanted).items:
        item = given.get(pin.name)
        need, wheel = (item.need, item.wheel) if item else (Need.IMPLIED, None)
        pins[pin.name] = replace(pin, need=need, wheel=wheel, is_locked=True)  # a mix is installed as it is
    return pins


def _is_same(old: Item | None, new: Item | None) -> bool:
    if old is None or new is None or old.version != new.version:
        return False
    if old.hashes and new.hashes:
        return not set(old.hashes).isdisjoint(new.hashes)
    return old.url == new.url


def _shown(item: Item | None, other: Item | None) -> str | None:
    """Give the version, or the source where that is all that differs, as with two commits."""
    if item is None:
        return None
    if item.url and (not item.version or (other and other.version == item.version)):
        return without_secrets(item.url)
    return item.version
