from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "own-id",
    summary="A module keeps the id that its project sets, instead of one from coimport",
    mechanism="Another wheel may rely on a project's own `PYBIND11_COMPILER_TYPE` or `NB_DOMAIN`, so coimport "
    "leaves it in place, unless the module is in a group or the scope is `wheel`. The module is apart "
    "from every default id, and shares state with whatever else uses that value.",
    example='A CMakeLists.txt with `target_compile_definitions(_core PRIVATE PYBIND11_COMPILER_TYPE="_mine")`.',
    today="None needed, if no other project uses that value.",
    maintainers="Remove the setting to let coimport choose an id for each module.",
)
