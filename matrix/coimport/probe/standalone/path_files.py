"""Tells what the lines of each .pth file change and raise, while Python starts."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import EventLog, facts_of
    from coimport.probe.standalone.imports import ImportWatch
else:
    from event_log import facts_of


class PathFileWatch:
    def __init__(self, log: EventLog, imports: ImportWatch) -> None:
        self.log, self.imports = log, imports
        self.site: Any = sys.modules.get("site")
        self.real: Any = None

    def start(self) -> None:
        self.real = getattr(self.site, "addpackage", None)
        if self.real:
            self.site.addpackage, self.site.print = self.run_file, self.print_and_tell

    def stop(self) -> None:
        """A .pth file that the program itself has `site` read is no part of the start-up."""
        if self.real:
            self.site.addpackage, self.real = self.real, None
            del self.site.print

    def run_file(self, folder: str, name: str, *rest: Any, **options: Any) -> Any:
        if self.imports.path_file:  # one file may bring in others, and answers for them
            return self.real(folder, name, *rest, **options)
        self.imports.path_file = os.path.join(folder, name)
        try:
            return self.real(folder, name, *rest, **options)
        finally:
            self.imports.notice_libraries(look_closely=True)
            self.imports.path_file = ""

    def print_and_tell(self, *words: Any, **options: Any) -> None:
        """`site` has no hook for a line that raises. It prints this heading while it handles the exception."""
        error = sys.exc_info()[1]
        if error is not None and words and str(words[0]).startswith("Error processing line"):
            facts = {**facts_of(error), "files": [self.imports.path_file]}
            self.log("incident", what="a .pth file", **facts)
        print(*words, **options)
