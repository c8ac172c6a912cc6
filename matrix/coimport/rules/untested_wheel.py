from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "untested-wheel",
    summary="A file lies among the wheels with no evidence for it",
    mechanism="A release job uploads the whole folder, so anything in it that no planned cell tested would be "
    "published untested.",
    example="Last release's wheel is still in `wheels/`.",
    today="Remove the file, or run into an empty folder.",
    maintainers="Add its cell to the config. Bind other files, such as an sdist, with `coimport run --artifact FILE`.",
)
