from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "wrong-compiler",
    summary="A Windows module was built by another compiler than its cell names",
    mechanism="A build system can ignore the compiler that was asked for. MSVC and MinGW modules have different C++ "
    "runtimes and pybind11 ids, so a result for one says nothing about the other. coimport reads the linker "
    "and the runtimes from each built module.",
    example="On GitHub's Windows runners `gcc` is on PATH, and Meson takes it unless it is given `--vsenv`.",
    today="If the project is meant to be built with that compiler, waive this rule.",
    maintainers='For meson-python, set `args.setup = ["--vsenv"]` under `[tool.meson-python]`. Otherwise unset CC '
    "and CXX.",
)
