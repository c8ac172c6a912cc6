from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "module-passed-over",
    summary="A package's optional native module cannot be imported, and went untested",
    mechanism="Without `--import`, coimport imports each package and then the native modules that it did not "
    "load itself. One that raises usually needs something optional. In a large package, a private one "
    "may crash unless its own code loads it, and one may need a part of Windows that Wine lacks. That "
    "is an error only if none of the package's native modules imports, or if it is one of a few in a "
    "wheel that you named by path.",
    example="numba's `tbbpool` needs a TBB library that its wheel does not bring.",
    today="If you use the module, install what it needs. Name it with `--import` to make its failure an error.",
    maintainers="Nothing, if the module is meant to be optional.",
)
