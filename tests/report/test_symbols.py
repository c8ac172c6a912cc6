import pytest

from coimport.support.symbols import demangle, demangle_within


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN6solver4openEi", "solver::open(int)"),
        ("__ZN6solver4openEi", "solver::open(int)"),
        ("?open@solver@@YAXH@Z", "void __cdecl solver::open(int)"),
        ("solver_open", "solver_open"),
        ("_Zbroken", "_Zbroken"),
    ],
)
def test_a_symbol_is_demangled_or_left_alone(symbol, name):
    assert demangle(symbol) == name
    assert demangle_within(f"undefined symbol: {symbol}. Why?") == f"undefined symbol: {name}. Why?"
