from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "fails-alone",
    summary="A module fails even when it is imported alone",
    mechanism="Its import or its exercise raised, crashed, hung or ended the process. This is "
    "never reported as a clash. In `run`, a peer's own fault is a warning, but a peer that cannot be "
    "imported leaves the cell incomplete.",
    example="TensorRT 8.5.3.1 crashes in `libnvinfer_plugin` when a plugin is created from fields that hold no data.",
    today="Read the error. Often a dependency or a system library is missing, or the exercise itself is wrong.",
    maintainers="Fix it first: no order can be tested until the module imports.",
)
