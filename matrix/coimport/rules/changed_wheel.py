from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "changed-wheel",
    summary="A file to be released is not the one that was tested",
    mechanism="Evidence holds the SHA-256 of each wheel and artifact. Repairing, stripping or building again "
    "changes the bytes, and can change which libraries and symbols meet in a process.",
    example="`auditwheel repair` is run on a wheel after its cell passed.",
    today="Run the cell again, and leave the wheel as it comes out.",
    maintainers="Do every step that changes a wheel inside the build, as cibuildwheel's repair command does.",
)
