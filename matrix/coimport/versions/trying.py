"""Whether a check passes with other versions. `--fix`, `--vary` and `--since` all ask here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from coimport.checks.checked import Checked, Fault
from coimport.checks.options import CheckOptions
from coimport.errors import CoimportError, MissingToolError
from coimport.model.findings import Gap
from coimport.model.results import Result
from coimport.plan.selection import Selection
from coimport.support import progress


@dataclass(frozen=True)
class Trier:
    run_check: Callable[[Selection, CheckOptions], Checked]
    selection: Selection  # as the user gave it
    options: CheckOptions

    def pinned(self, pins: Mapping[str, str]) -> Selection:
        return replace(self.selection, pins=tuple(pins.items()))

    def check(self, selection: Selection, repeats: int = 1, known: frozenset[Fault] = frozenset()) -> Checked:
        """Check without looking for causes. If that shows no fault beyond the `known`, check again with `repeats`."""
        for repeat in dict.fromkeys([self.options.repeat, max(repeats, self.options.repeat)]):
            try:
                with progress.unshared():
                    checked = self.run_check(selection, replace(self.options, diagnose=False, repeat=repeat))
            except MissingToolError:  # other versions would fare no better
                raise
            except CoimportError as error:  # such as a release that cannot be installed beside the others
                return Checked(Result("check", incomplete=(Gap.of(error),)))
            if checked.faults - known or checked.result.incomplete:
                break
        return checked
