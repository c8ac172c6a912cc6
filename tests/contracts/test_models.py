import contextlib
import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coimport import peers
from coimport.errors import UsageError
from coimport.peers.onnx.generate import two_heads_model
from coimport.peers.onnx.signature import Tensor, parse_signature, read_signature
from coimport.peers.onnx.wire import WireError, field

compare = runpy.run_path(Path(peers.__file__).parent / "builtin/standalone/signatures.py")["compare_signature"]
MODEL = two_heads_model()


def test_weights_are_not_inputs_and_open_dimensions_are_none():
    shape = field(1, field(2, "batch"), field(1, -1), field(1, 3))
    tensor = field(2, field(1, field(1, 7) + field(2, shape)))
    inputs = field(11, field(1, "ids") + tensor, field(1, "w") + tensor)
    graph = field(5, field(8, "w")) + inputs + field(12, field(1, "sequence") + field(2, field(4, b"")))
    signature = parse_signature(memoryview(field(7, graph)))
    assert signature.inputs == (Tensor("ids", "int64", (None, None, 3)),)
    assert signature.outputs == (Tensor("sequence", None, None),)


@pytest.mark.parametrize("data", [None, b"", b"junk", b"<html>", MODEL[:200], b"\x3a" + b"\xff" * 20])
def test_a_file_that_is_no_model_is_a_usage_error(tmp_path, data):
    if data is not None:
        (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(UsageError, match=r"bad\.onnx"):
        read_signature(tmp_path / "bad.onnx")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, len(MODEL)), st.binary(max_size=8))
def test_damage_raises_nothing_but_the_readers_own_error(position, noise):
    with contextlib.suppress(WireError):
        assert parse_signature(memoryview(MODEL[:position] + noise + MODEL[position + len(noise) :])).outputs


@pytest.mark.parametrize(
    ("inputs", "outputs", "complaint"),
    [
        ([("x", "float", [None, 3])], [("y", "int64", [2])], None),
        ([("x", "float", [8, 3])], [("y", "int64", [None])], None),
        ([("x", "float", [None, None])], [("y", "int64", [2])], "the input x has the shape"),
        ([("x", "float", [None, 3, 1])], [("y", "int64", [2])], "the input x has the shape"),
        ([("x", "float", [None, 3])], [("y", "int64", [3])], "the output y has the shape [3], not [2]"),
        ([("x", "float", [None, 3])], [("y", "int32", [2])], "is int32, not int64"),
        ([], [("y", "int64", [2])], "the input x is missing"),
    ],
)
def test_signatures_agree_only_where_nothing_declared_differs(inputs, outputs, complaint):
    model = {
        "inputs": [{"name": "x", "type": "float", "shape": [None, 3]}],
        "outputs": [{"name": "y", "type": "int64", "shape": [2]}],
    }
    outcome, detail = compare(model, inputs, outputs)
    assert outcome == ("broken" if complaint else "kept")
    assert (complaint or "agree") in detail
