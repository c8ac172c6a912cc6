"""Which modules share a tag, and which have none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from coimport_buildcfg.tags import group_tag, wheel_tag


@dataclass(frozen=True)
class TagPolicy:
    distribution: str
    scope: str = "module"
    groups: Sequence[Sequence[str]] = ()
    keep: Sequence[str] = ()
    # What an earlier build of the same source showed:
    renames: Mapping[str, str] = field(default_factory=dict)  # the mark that a target got -> the module it ended up in
    overruled: Sequence[str] = ()  # modules whose own setting of the macro must give way

    def tag_for(self, module: str) -> str | None:
        """Make a module's tag. None leaves it with the default id."""
        if self.scope == "none" or module in self.keep:
            return None
        if self.scope == "wheel":
            return wheel_tag(self.distribution)
        return group_tag(self.distribution, self.group_of(module))

    def group_of(self, module: str) -> Sequence[str]:
        for group in self.groups:
            if module in group:
                return group
        return (module,)

    def overrules(self, module: str) -> bool:
        """Say whether a tag that the project sets must give way, so that the module can match others."""
        return self.scope == "wheel" or len(self.group_of(module)) > 1 or module in self.overruled


def merge_groups(groups: Iterable[Iterable[str]]) -> tuple[tuple[str, ...], ...]:
    """Join the groups that have a member in common. The result is sorted."""
    merged: list[set[str]] = []
    for group in map(set, groups):
        for other in list(merged):
            if other & group:
                merged.remove(other)
                group.update(other)
        merged.append(group)
    return tuple(sorted(tuple(sorted(group)) for group in merged if len(group) > 1))
