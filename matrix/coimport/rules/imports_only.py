from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "imports-only",
    summary="One of your wheels was only imported, and never called",
    mechanism="Only its imports and its shutdown were tested. Many clashes need native work, and above all an "
    "exception thrown from C++.",
    example="TensorRT 10.2's crash on Windows needs another module to throw. Every import passes.",
    today="Nothing: this is a warning, unless the policy sets `require-exercises`.",
    maintainers="Add a few lines that call the module and make it throw, under `[tool.coimport.exercises]`.",
)
