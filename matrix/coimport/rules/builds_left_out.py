from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "builds-left-out",
    summary="The project's cibuildwheel settings select wheels that the plan lacks",
    mechanism="The plan comes from `pythons`, `platforms` and `archs`. A release made from its results would lack "
    "wheels that cibuildwheel builds for this project.",
    example="cibuildwheel also builds musllinux, win32 and free-threaded wheels by default.",
    today="Nothing, if another job builds and publishes those wheels.",
    maintainers='Set `builds = "cibuildwheel"`, or test that job\'s wheels with `coimport run --wheels DIR`.',
)
