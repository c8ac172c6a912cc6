"""Checks freshly installed files against the hashes that their wheels recorded."""

import base64
import csv
from collections import defaultdict
from pathlib import Path

from coimport.support.files import file_sha256
from coimport.support.parallel import parallel_map


def matches_records(site: Path) -> bool:
    claims = defaultdict(set)
    for folder in site.glob("*.dist-info"):
        try:
            rows = list(csv.reader((folder / "RECORD").read_text("utf-8").splitlines()))
        except (OSError, ValueError, csv.Error):
            return False
        if not any(row and row[0].endswith("/METADATA") for row in rows):
            return False
        for row in rows:
            if len(row) > 1 and row[1].startswith("sha256=") and not row[0].startswith(("..", "bin/")):
                claims[row[0]].add(row[1].removeprefix("sha256=").rstrip("="))

    def matches(path: str) -> bool:
        try:
            digest = file_sha256(site / path)
        except OSError:
            return False
        return bool({digest, base64.urlsafe_b64encode(bytes.fromhex(digest)).decode().rstrip("=")} & claims[path])

    return all(parallel_map(matches, claims))
