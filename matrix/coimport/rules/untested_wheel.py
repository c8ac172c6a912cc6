from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "untested-wheel",
    summary="A file in the release folder was never tested",
    mechanism="A release job uploads the whole folder, so anything in it that no planned cell tested would be "
    "published untested.",
    example="Last release's wheel is still in `wheels/`.",
    today="Remove the file, or run into an empty folder.",
    maintainers="Add its cell to the config. Bind other files, such as an sdist, with `coimport run --artifact FILE`.",
)
