"""Writes the reference pages that are made from the code."""

from pathlib import Path

from coimport.config.reference import current_files
from coimport.rules import reference_page
from coimport.support.files import write_text

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"

if __name__ == "__main__":
    for path, text in {**current_files(FOLDER), FOLDER / "rules.md": reference_page()}.items():
        write_text(path, text)
