"""The inputs and outputs that an ONNX model declares. Field numbers are those of onnx.proto."""

import mmap
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import UsageError
from coimport.peers.onnx.wire import WireError, integer, message, messages

_TYPES = (
    "undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 "
    "complex128 bfloat16"
)
_TYPE_NAMES = {number: name for number, name in enumerate(_TYPES.split()) if number}
_GRAPH = 7
_INITIALIZER, _INPUT, _OUTPUT, _SPARSE_INITIALIZER = 5, 11, 12, 15
_TENSOR_NAME = 8


@dataclass(frozen=True)
class Tensor:
    """None stands for whatever the model leaves open: a type not listed here, the rank, or one dimension."""

    name: str
    type: str | None
    shape: tuple[int | None, ...] | None


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


def read_signature(path: Path) -> Signature:
    hint = "Name a model saved in ONNX's binary form."
    try:
        with path.open("rb") as file:  # mapped, because the weights can run to gigabytes
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
        return parse_signature(memoryview(data))
    except OSError as error:
        raise UsageError(f"cannot read the model {path}: {error.strerror}", "Check the path.") from error
    except WireError as error:
        raise UsageError(f"{path} is not an ONNX model: {error}", hint) from None


def parse_signature(model: memoryview) -> Signature:
    graph = message(model, _GRAPH)
    if graph is None or not (outputs := messages(graph, _OUTPUT)):
        raise WireError("it has no graph with outputs")
    # Old exporters list the weights among the inputs.
    weights = {_text(message(tensor, _TENSOR_NAME)) for tensor in messages(graph, _INITIALIZER)}
    weights |= {_text(message(sparse, 1, _TENSOR_NAME)) for sparse in messages(graph, _SPARSE_INITIALIZER)}
    inputs = map(_tensor, messages(graph, _INPUT))
    return Signature(tuple(each for each in inputs if each.name not in weights), tuple(map(_tensor, outputs)))


def _tensor(value_info: memoryview) -> Tensor:
    name, tensor_type = _text(message(value_info, 1)), message(value_info, 2, 1)
    if tensor_type is None:  # a sequence or a map
        return Tensor(name, None, None)
    shape = message(tensor_type, 2)
    sizes = None if shape is None else [integer(dimension, 1) for dimension in messages(shape, 1)]
    dimensions = None if sizes is None else tuple(size if size and size > 0 else None for size in sizes)
    return Tensor(name, _TYPE_NAMES.get(integer(tensor_type, 1) or 0), dimensions)


def _text(data: memoryview | None) -> str:
    return "" if data is None else bytes(data).decode(errors="replace")
