from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "crash-at-exit",
    summary="The process crashes after the script has ended, and no known mechanism fits",
    mechanism="The finding names the library that faulted and, in native teardown, the one whose destructor was "
    "running. An exit code other than the script's counts too.",
    example="On a machine with no CUDA driver, TensorRT 11.4 returns a `Runtime` that crashes when it is destroyed.",
    today="Release the objects early if the finding says that this passes, or end with `os._exit()` once the "
    "work is saved.",
    maintainers="Follow the stack and the timeline in the finding.",
)
