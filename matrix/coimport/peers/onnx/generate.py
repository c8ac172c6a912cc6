"""The small models that the contracts hand to a peer. Field numbers are those of onnx.proto."""

import math
import struct

from coimport.peers.onnx.wire import field

_FLOAT, _IR_VERSION, _OPSET = 1, 7, 13
_INT_ATTRIBUTE, _INTS_ATTRIBUTE = 2, 7
_POOLED_SIDE = 320


def pooling_model(operator: str, kernel: int) -> bytes:
    node = _node(operator, ["x"], "y", kernel_shape=[kernel, kernel])
    side = _POOLED_SIDE - kernel + 1
    return _model([node], _value("x", 1, 1, _POOLED_SIDE, _POOLED_SIDE), _value("y", 1, 1, side, side))


def two_heads_model() -> bytes:
    """One input and one output, ending in two fully connected layers and a concatenation."""
    layers = (("trunk", "in", 16, 8), ("left", "features", 8, 3), ("right", "features", 8, 2))
    trunk, left, right = (_node("Gemm", [x, f"{name}.w", f"{name}.b"], name, transB=1) for name, x, _, _ in layers)
    nodes = [
        trunk,
        _node("Relu", ["trunk"], "features"),
        left,
        right,
        _node("Concat", ["left", "right"], "out", axis=1),
    ]
    weights = b"".join(_weight(f"{name}.w", m, n) + _weight(f"{name}.b", m) for name, _, n, m in layers)
    return _model(nodes, _value("in", 1, 16), _value("out", 1, 5), weights)


def _model(nodes: list[bytes], source: bytes, result: bytes, weights: bytes = b"") -> bytes:
    graph = field(1, *nodes) + field(2, "contract") + weights + field(11, source) + field(12, result)
    return field(1, _IR_VERSION) + field(2, "coimport") + field(7, graph) + field(8, field(2, _OPSET))


def _node(operator: str, inputs: list[str], output: str, **attributes: int | list[int]) -> bytes:
    node = field(1, *inputs) + field(2, output) + field(3, f"to_{output}") + field(4, operator)
    for name, value in attributes.items():
        if isinstance(value, int):
            node += field(5, field(1, name) + field(3, value) + field(20, _INT_ATTRIBUTE))
        else:
            node += field(5, field(1, name) + field(8, *value) + field(20, _INTS_ATTRIBUTE))
    return node


def _value(name: str, *shape: int) -> bytes:
    tensor_type = field(1, _FLOAT) + field(2, field(1, *(field(1, size) for size in shape)))
    return field(1, name) + field(2, field(1, tensor_type))


def _weight(name: str, *shape: int) -> bytes:
    values = [math.sin(index + len(name)) for index in range(math.prod(shape))]
    data = struct.pack(f"<{len(values)}f", *values)
    return field(5, field(1, *shape) + field(2, _FLOAT) + field(8, name) + field(9, data))
