from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "foreign-type",
    summary="An isolated module uses a C++ type that nothing in its wheel binds",
    mechanism="The type can then only come from another package, and a module with an id of its own cannot "
    "see it. This is an error if a dependency or a peer holds that type, if it is a base class, or if "
    "it is an argument from a namespace in which the wheel binds nothing. Otherwise it is a warning, "
    "since it may be a type that nobody binds.",
    example="A plugin wheel whose function takes `geo::Point`, which the `geo` wheel binds.",
    today="Do not release the wheel.",
    maintainers="List the module under `keep` in `[tool.coimport.isolation]`, so that it keeps the default id.",
)
