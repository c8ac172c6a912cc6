from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "unpublishable-wheel",
    summary="PyPI would refuse this file",
    mechanism="PyPI takes no plain `linux_*` platform tag, no local version such as `1.0+g1a2b`, and no `Private "
    "::` classifier. A file that has to be made again for upload is no longer the one that was "
    "tested. This is a warning, and an error under `coimport gate --publishable`.",
    example="The host builder makes `pkg-1.0-cp311-cp311-linux_x86_64.whl`.",
    today="Nothing, unless you mean to upload it.",
    maintainers="Build release wheels with `--builder cibuildwheel`, which repairs them and tags them manylinux.",
)
