from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "foreign-evidence",
    summary="Evidence comes from another source, another plan or an unplanned cell",
    mechanism="Each cell's evidence records the commit, a digest of the source files and a digest of the plan. "
    "If one differs from what the gate sees, the evidence describes something other than this release.",
    example="A source file is edited between `coimport run` and `coimport gate`.",
    today="Run again into an empty folder, or gate from the checkout that was tested.",
    maintainers="Give every job the same commit and, with `run --plan`, the same locked plan.",
)
