"""What coimport asks of one build. It is saved beside a private copy of this package."""

from __future__ import annotations

import dataclasses
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport_buildcfg.policy import TagPolicy

PACKAGE = Path(__file__).absolute().parent
LEGACY_BACKEND = "setuptools.build_meta:__legacy__"
WRAPPER = "coimport_buildcfg.backend"
_FILE = "request.json"


@dataclass(frozen=True)
class Request:
    policy: TagPolicy
    backend: str = LEGACY_BACKEND
    backend_path: Sequence[str] = ()
    install_dir: str = ""  # scikit-build-core's `wheel.install-dir`
    survey: bool = False  # build unoptimised, only to learn which types each module binds and uses
    keeps_build_dir: bool = False  # a later step may name the project's own `build-dir`

    def deploy(self, folder: Path) -> None:
        """Makes `coimport_buildcfg.backend` importable from `folder`, set to carry out this request."""
        copy = folder / PACKAGE.name
        shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
        self.save(copy)

    def save(self, package: Path = PACKAGE) -> None:
        (package / _FILE).write_text(json.dumps(dataclasses.asdict(self)), "utf-8")

    @classmethod
    def load(cls) -> Request:
        saved = json.loads((PACKAGE / _FILE).read_text("utf-8"))
        return cls(**{**saved, "policy": TagPolicy(**saved["policy"])})
