"""One module per cause, each with `explain(case) -> Cause | None`. The first proven cause wins."""

from coimport.diagnose.causes import (
    captured_symbols,
    deadlock,
    exception_translator,
    late_python_call,
    library_name_clash,
    library_torn_down,
    running_thread,
    shared_internals,
    shared_swig_table,
    stale_msvc_runtime,
    two_openmp_runtimes,
    type_registered_twice,
    wrong_heap,
)

# Asked only when each module passes alone.
CLASHES = (
    type_registered_twice.explain,
    exception_translator.explain,
    two_openmp_runtimes.explain,
    shared_swig_table.explain,
    shared_internals.explain,
    stale_msvc_runtime.explain,
    library_name_clash.explain,
    captured_symbols.explain,
)
MECHANISMS = (
    running_thread.explain,
    deadlock.explain,
    late_python_call.explain,
    library_torn_down.explain,
    wrong_heap.explain,
)
