from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "peer-absent",
    summary="A peer has no wheel for a cell, and nothing declares that",
    mechanism="The cell runs without that peer, so it says nothing about how the two live together. This is "
    "usual for a new Python or a rare architecture. A cell that such absences leave with no peer at "
    "all is incomplete.",
    example="onnxruntime 1.20.1 has no wheel for Python 3.9.",
    today="Nothing: the rest of the cell still runs.",
    maintainers="If the absence is expected, list the cells under the peer's name in `[tool.coimport.absent]`.",
)
