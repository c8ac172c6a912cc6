from coimport.rules.evidence.rule import Rule

RULE = Rule(
    "not-isolated",
    summary="A built module does not have the id that the isolation settings give it",
    mechanism="Most ways of passing a macro into a build fail silently, so coimport reads the ids from the "
    "finished wheel. It finds the default id left in a module, two ids in one module, and a group "
    "whose members differ. The usual causes are a prebuilt library that includes pybind11, a project "
    "that sets the macro to the compiler's name, and an old pybind11.",
    example="pybind11 2.5 ignores `PYBIND11_COMPILER_TYPE`, so its modules keep `__pybind11_internals_v4_gcc_...`.",
    today="Do not release the wheel as isolated.",
    maintainers="Require pybind11 2.6 or newer and compile all binding code in the build, or list the module "
    "under `keep`.",
)
