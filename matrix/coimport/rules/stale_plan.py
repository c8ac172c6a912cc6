from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "stale-plan",
    summary="The results follow a plan that the config does not ask for",
    mechanism="The gate works out the cells and their peers from the config, and compares them with `plan.json`. "
    "A plan that lacks a cell or a peer would let a release through with less testing than the "
    "project asks for.",
    example="`pythons` gained 3.14 after the plan was locked.",
    today="Lock the plan again and repeat the run.",
    maintainers="Lock the plan in the workflow run that builds and gates.",
)
