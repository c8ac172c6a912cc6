"""Writes a contract's models, and describes them in plain values that its script can use."""

from collections.abc import Callable, Sequence
from pathlib import Path

from coimport.model.codec import encode
from coimport.peers.onnx.generate import pooling_model, two_heads_model
from coimport.peers.onnx.signature import read_signature
from coimport.peers.profile import ModelSet

# TensorRT limits a pooling window to 100,000 elements, which lies between these two squares.
_KERNELS = (316, 317)


def provide_models(
    which: ModelSet, own: Sequence[Path], folder: Path, path_in_host: Callable[[Path], str]
) -> dict[str, dict[str, object]]:
    """By name: `path`, `inputs` and `outputs`, and for pooling `operator` and `kernel`."""
    models: dict[str, dict[str, object]] = {}

    def add(name: str, path: Path, **facts: object) -> None:
        models[name] = {"path": path_in_host(path.absolute()), **encode(read_signature(path)), **facts}

    def saved(data: bytes) -> Path:
        (path := folder / f"{len(models)}.onnx").write_bytes(data)
        return path

    if which is ModelSet.POOLING:
        for operator in ("MaxPool", "AveragePool"):
            for kernel in _KERNELS:
                name = f"{operator} {kernel} x {kernel}"
                add(name, saved(pooling_model(operator, kernel)), operator=operator, kernel=kernel)
    elif which is ModelSet.SIGNATURES:
        add("generated model", saved(two_heads_model()))
        for path in own:
            add(str(path) if path.name in models else path.name, path)
    return models
