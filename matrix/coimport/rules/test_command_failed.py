from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "test-command-failed",
    summary="The project's own tests fail in a cell",
    mechanism="`test-command` runs against the installed wheel, with the peers imported first. If it fails, it "
    "is run once more without them, and the finding says whether they matter.",
    example="In coimport's tests, a project's test fails only once a peer has been imported.",
    today="Read the tests' output in the finding.",
    maintainers="If only the peers make it fail, turn the failing call into an exercise, so that the run can "
    "look for the cause.",
)
