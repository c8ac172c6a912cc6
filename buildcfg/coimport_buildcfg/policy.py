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
        """None leaves the module with the default id."""
        if self.scope == "none" or module in self.keep:
            return None
        if self.scope == "wheel":
            return wheel_tag(self.distribution)
        return group_tag(self.distribution, self.group_of(module))

    def group_of(self, module: str) -> Sequence[str]:
        return next((group for group in self.groups if module in group), (module,))

    def overrules(self, module: str) -> bool:
        """A project's own tag stands, unless the module has to match others."""
        return self.scope == "wheel" or len(self.group_of(module)) > 1 or module in self.overruled


def merge_groups(groups: Iterable[Iterable[str]]) -> tuple[tuple[str, ...], ...]:
    """Groups that have a member in common become one. The result is sorted."""
    merged: list[set[str]] = []
    for group in map(set, groups):
        touching = [other for other in merged if other & group]
        merged = [other for other in merged if not other & group] + [group.union(*touching)]
    return tuple(sorted(tuple(sorted(group)) for group in merged if len(group) > 1))
