from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "contract-broken",
    summary="A peer crashed, hung or answered wrongly instead of giving an error or the right answer",
    mechanism="A contract is a promise in a peer's profile, tried on that peer alone, one part to a process. It "
    "is broken when a part kills or hangs its process, or gives a wrong result. An exception or a "
    "clean refusal keeps it. Contracts run only with `check --contracts`, or when a project lists them "
    "under `contracts`.",
    example="TensorRT 8.5.3.1 dies with SIGSEGV in libnvinfer_plugin when `CustomGeluPluginDynamic` is created "
    "from its creator's own list of unset fields.",
    today="Avoid the parts that the finding lists, or pin a version that keeps the contract. If you use none of "
    "them, add a waiver.",
    maintainers="Check the input, and give the caller an error or the right answer.",
)
