from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "module-passed-over",
    summary="A package's optional native module cannot be imported, and went untested",
    mechanism="`check` imports each native module of a wheel that is named by its path. In a wheel of more than three, "
    "one that raises usually needs something optional, and is left out with this warning. One that crashes is an "
    "error. For a package from an index, such a module is only listed in the ledger.",
    example="numba's `tbbpool` needs a TBB library that its wheel does not bring.",
    today="If you use the module, install what it needs. Name it with `--import` to make its failure an error.",
    maintainers="Nothing, if the module is meant to be optional.",
)
