import re
import tomllib

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coimport.config.parse import parse_table
from coimport.config.reference import current_files
from coimport.config.schema import json_schema
from coimport.model.config import Config
from coimport.support.files import read_text
from helpers.tools import REPOSITORY

VALIDATOR = jsonschema.Draft7Validator(json_schema())


def test_the_page_and_the_schema_are_current():
    files = current_files(REPOSITORY / "docs/reference")
    assert {path.name for path in files} == {"config.md", "coimport.schema.json"}
    for path, text in files.items():
        assert read_text(path) == text, "run: nox -s docs"


@pytest.mark.parametrize("page", ["docs/reference/config.md", "docs/how-to/gate-a-release.md"])
def test_the_examples_in_the_docs_are_valid(page):
    VALIDATOR.check_schema(VALIDATOR.schema)
    examples = re.findall(r"```toml\n(.*?)```", read_text(REPOSITORY / page), re.DOTALL)
    assert examples
    for example in examples:
        table = tomllib.loads(example)["tool"]["coimport"]
        VALIDATOR.validate(table)
        assert parse_table(Config, table)[1] == []


KEYS = st.sampled_from([*json_schema()["properties"], "scope", "groups", "depth", "rule", "linux", "other"])
SCALARS = st.sampled_from(["linux", "gcc", "wine", "host", "module", "", 0, 3, 2.5, True])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=1))
def test_the_schema_and_the_parser_agree(table):
    accepted = not parse_table(Config, table)[1]
    # The schema does not look inside the nested tables that dotted names make.
    if accepted or not {"absent", "exercises", "excused"} & set(table):
        assert VALIDATOR.is_valid(table) == accepted
