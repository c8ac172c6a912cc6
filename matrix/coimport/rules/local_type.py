from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "local-type",
    summary="Two modules each bind one type as module_local, and have different ids",
    mechanism="With one id, pybind11 lets each of them accept the other's objects. With separate ids, that raises "
    "TypeError. Nothing in the wheel shows whether any caller does so, and coimport leaves the modules "
    "apart.",
    example="Two modules that both call `py::bind_vector<std::vector<int>>`, which is module_local by default.",
    today="None needed, if each module is given only its own objects.",
    maintainers="If objects do pass between the modules, add the `groups` line from the finding.",
)
