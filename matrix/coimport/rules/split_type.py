from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "split-type",
    summary="Two modules of one wheel pass C++ objects to each other, but have different ids",
    mechanism="A module sees only the types and exception translators that were registered under its own id. "
    "Across two ids, taking or returning an object raises TypeError at call time, a derived class "
    "cannot be made, and an exception loses its Python type. coimport finds such modules without "
    "running them, and by default builds them again with one id; the finding is then a warning.",
    example="In `fixtures/shared-type`, `_measure.area` takes the `geometry::Square` that `_shapes` binds.",
    today="None needed if the modules were grouped. Otherwise do not release the wheel.",
    maintainers="Add the `groups` line from the finding to `[tool.coimport.isolation]`, which also saves two builds.",
)
