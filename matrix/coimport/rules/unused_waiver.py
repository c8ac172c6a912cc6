from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "unused-waiver",
    summary="A waiver matches no finding",
    mechanism="Either the fault has been fixed or the waiver names the wrong rule or culprit. Left in place, it "
    "would silently accept that fault if it came back.",
    example="A waiver of `library-name-clash` for `alpha` remains after alpha gave its bundled library a unique name.",
    today="Nothing: it does not block a release.",
    maintainers="Remove the waiver, or correct its rule or culprit.",
)
