from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "shared-helper",
    summary="Two modules link one library that holds pybind11 code, so they need the same id",
    mechanism="The library is compiled once, with one id. A module with another id then holds two, and the link "
    "order decides which it uses. By default coimport builds the modules again with one id; the "
    "finding is then a warning. A library that does not use pybind11 never ties modules together.",
    example="A static library of conversion helpers that includes `pybind11.h`, linked into `pkg._read` and "
    "`pkg._write`.",
    today="None needed if the modules were grouped. Otherwise do not release the wheel.",
    maintainers="Add the `groups` line from the finding, or compile the helper's sources into each module.",
)
