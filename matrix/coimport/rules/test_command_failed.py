from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "test-command-failed",
    summary="The project's own tests fail in a cell",
    mechanism="`test-command` runs against the installed wheel, with the peers imported first. A failure goes through "
    "the same diagnosis as `coimport why`, and has this name only if no cause is proved. The finding says whether the "
    "peers matter.",
    example="In coimport's tests, a project's test fails only once a peer has been imported.",
    today="Read the tests' output in the finding.",
    maintainers="Fix the tests, and list what they need in `test-requires`.",
)
