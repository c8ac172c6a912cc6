from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "repair-warning",
    summary="The tool that repaired a wheel printed a warning",
    mechanism="cibuildwheel runs auditwheel, delvewheel or delocate to bundle a wheel's libraries. coimport hides "
    "the output of a build that succeeds, so it passes on their warnings.",
    example="delvewheel warns when the msvcp140.dll that it bundles is older than the compiler.",
    today="Read the warning. The build's log has the lines around it.",
    maintainers="Fix what the repair tool reports.",
)
