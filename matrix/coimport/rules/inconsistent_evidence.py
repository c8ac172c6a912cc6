from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "inconsistent-evidence",
    summary="Evidence contradicts itself, the plan or other evidence for its cell",
    mechanism="The gate does not take a stored verdict on trust. It derives the verdict again from the findings, "
    "scenarios and controls, and allows one result for each cell, since a pass does not cancel a "
    "failure.",
    example="Two runs' folders are merged, and one cell passed in the first and failed in the second.",
    today="Run that cell again into an empty folder.",
    maintainers="Merge only the folders of one set of jobs, and do not edit evidence.",
)
