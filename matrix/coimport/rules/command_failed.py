from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "command-failed",
    summary="The command given to `coimport why` fails, and no clash was found",
    mechanism="No experiment and no other import order made it pass. The finding shows where it died. It names a file "
    "only if the crash or the hang was inside one.",
    example="A pytest suite has one failing test.",
    today="Read the stacks in the finding.",
    maintainers="If a package's file is named, report it with the stacks.",
)
