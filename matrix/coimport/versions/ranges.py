"""Which of one package's releases pass, and the range that keeps to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from coimport.model.findings import Verdict
from coimport.versions.edges import Verdicts, edges_in, find_edges, tested

_WORDS = {Verdict.PASS: "passes", Verdict.FAIL: "fails"}


@dataclass(frozen=True)
class Searched:
    releases: Sequence[Version]  # oldest first
    by_position: Verdicts

    @property
    def verdicts(self) -> dict[Version, Verdict]:
        """Map each release that was tried to its verdict, oldest first."""
        return {self.releases[index]: self.by_position[index] for index in sorted(self.by_position)}

    @property
    def edges(self) -> list[tuple[Version, Version]]:
        return [(self.releases[low], self.releases[high]) for low, high in edges_in(self.by_position)]

    @property
    def most_telling(self) -> Version:
        """Choose the newest release that fails at an edge, or else the newest that could be tested."""
        failing = [low if self.verdicts[low] is Verdict.FAIL else high for low, high in self.edges]
        return max(failing or [self.releases[index] for index in tested(self.by_position)] or self.verdicts)

    def edge_notes(self, name: str) -> list[str]:
        notes = []
        for low, high in self.edges:
            notes.append(f"{name} {low} {_WORDS[self.verdicts[low]]}, and {high} {_WORDS[self.verdicts[high]]}.")
        if notes:
            return notes
        if words := _WORDS.get(self.verdicts[self.most_telling]):
            return [f"Every release of {name} that was tested {words}."]
        return [f"No release of {name} could be tested with the other packages."]

    def specifier(self, given: str) -> str:
        """Narrow `given` to the newest run of releases that pass. Both ends were seen to. Empty if none passes."""
        runs = groupby(tested(self.by_position), self.by_position.get)
        passing = [list(run) for verdict, run in runs if verdict is Verdict.PASS]
        if not passing:
            return ""
        first, last = passing[-1][0], passing[-1][-1]
        old = sorted(map(str, SpecifierSet(given)))
        clauses = [f">={self.releases[first]}"] if first else [clause for clause in old if clause.startswith(">")]
        if last == len(self.releases) - 1:
            clauses += [clause for clause in old if clause.startswith("<")]
        else:
            clauses.append(self._upper_bound(last))
        for index in range(first, last):
            if self.by_position.get(index) is Verdict.INCOMPLETE:
                clauses.append(f"!={self.releases[index]}")
        clauses += [clause for clause in old if not clause.startswith(("<", ">"))]
        return ",".join(clauses)

    def _upper_bound(self, last: int) -> str:
        below_next = f"<{self.releases[last + 1]}"
        if self.releases[last] in SpecifierSet(below_next, prereleases=True):
            return below_next
        return f"<={self.releases[last]}"  # 2.0rc1 is not in <2.0


def search_releases(releases: Sequence[Version], judge: Callable[[Version], Verdict]) -> Searched:
    return Searched(releases, find_edges(len(releases), lambda index: judge(releases[index])))
