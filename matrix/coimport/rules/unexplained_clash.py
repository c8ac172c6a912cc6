from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "unexplained-clash",
    summary="Modules pass alone and fail together, and no known mechanism fits",
    mechanism="The finding gives the smallest failing order, the phase and the stack. Its first file is where "
    "the failure happened, which may be the victim and not the cause.",
    example="In coimport's tests, one package aborts whenever another has been imported.",
    today="Use the reverse order if the finding says that it passes, or else separate processes.",
    maintainers="Run the command that reproduces it under a debugger.",
)
