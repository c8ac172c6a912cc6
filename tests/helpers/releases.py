"""A folder of built wheels, with a peer, to `run` and `gate`."""

import json

from helpers.native import scripted_modules
from helpers.tools import coimport, require_linux, write_files
from helpers.wheels import make_wheel


class Release:
    def __init__(self, root):
        require_linux("g++")
        self.root, self.dist, self.peers = root, root / "dist", [make_wheel(root / "peers", "peer", {"peer.py": ""})]
        self.endings = []

    def add(self, modules, name="alpha", code="", **options):
        scripted_modules(self.dist, name, modules, code, **options)

    def run(self, config="", files=None, env=None):
        peers = json.dumps([str(each.relative_to(self.root)) for each in self.peers])
        write_files(
            self.root, {"coimport.toml": f"peers = {peers}\nendings = {self.endings}\n{config}", **(files or {})}
        )
        self.ran = coimport("run", "--wheels", self.dist, cwd=self.root, env=env)
        self.gate = coimport("gate", "coimport-out", cwd=self.root, env=env)
        (self.cell,) = self.ran.result["cells"]
        self.errors = [each for each in self.cell["findings"] if each["severity"] == "error"]
        self.states = {entry["module"]: entry["state"] for entry in self.cell["ledger"] if entry["module"]}
        return self.gate.code

    def one_error(self, *arguments, **options):
        """Run the release, which must be blocked, and return its one error."""
        assert self.run(*arguments, **options) == 1, self.ran.text
        assert len(self.errors) == 1, self.ran.text
        return self.errors[0]
