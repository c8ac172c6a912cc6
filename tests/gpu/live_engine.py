"""An exercise that builds, loads and runs a TensorRT-RTX engine, and holds it to ONNX Runtime's answers.

The engine, its context and its buffers stay alive until the process exits.
"""

import ctypes
import json
import os
import sys

import numpy
import onnxruntime
import tensorrt_rtx_bindings as trt

MODEL = os.environ["LIVE_ENGINE_MODEL"]
cuda = ctypes.CDLL("libcuda.so.1")


def call(function, *arguments):
    error = getattr(cuda, function)(*arguments)
    assert error == 0, f"{function} gave CUDA error {error}"


def start_cuda():
    """Make the first GPU's context current, and give the GPU's name."""
    device, cuda_context, name = ctypes.c_int(), ctypes.c_void_p(), ctypes.create_string_buffer(256)
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDeviceGetName", name, len(name), device)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(cuda_context), device)
    call("cuCtxSetCurrent", cuda_context)
    return name.value.decode()


def build_plan():
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    assert parser.parse_from_file(MODEL), parser.get_error(0)
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    assert plan is not None
    return plan


def engine_bindings():
    bindings = []
    for index in range(engine.num_io_tensors):
        name = engine.get_tensor_name(index)
        side = engine.get_tensor_mode(name).name.lower()
        bindings.append([side, name, engine.get_tensor_dtype(name).name.lower(), list(engine.get_tensor_shape(name))])
    return sorted(bindings)


def session_bindings():
    bindings = []
    for side, tensors in (("input", session.get_inputs()), ("output", session.get_outputs())):
        for tensor in tensors:
            bindings.append([side, tensor.name, tensor.type.removeprefix("tensor(").removesuffix(")"), tensor.shape])
    return sorted(bindings)


def upload(name, array):
    address, size = ctypes.c_uint64(), ctypes.c_size_t(array.nbytes)
    call("cuMemAlloc_v2", ctypes.byref(address), size)
    call("cuMemcpyHtoD_v2", address, ctypes.c_void_p(array.ctypes.data), size)
    assert context.set_tensor_address(name, address.value)
    return address


def run_engine(values):
    result = numpy.full(list(engine.get_tensor_shape("out")), numpy.nan, numpy.float32)
    upload("in", values)
    output, stream = upload("out", result), ctypes.c_void_p()
    call("cuStreamCreate", ctypes.byref(stream), 0)
    assert context.execute_async_v3(stream.value)
    call("cuStreamSynchronize", stream)
    call("cuMemcpyDtoH_v2", ctypes.c_void_p(result.ctypes.data), output, ctypes.c_size_t(result.nbytes))
    return result


gpu = start_cuda()
coimport_note("gpu", f"a TensorRT engine on {gpu}")  # noqa: F821 (the probe provides it)
logger = trt.Logger()
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(build_plan())
assert engine is not None
context = engine.create_execution_context()
session = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
assert engine_bindings() == session_bindings()

inputs = numpy.linspace(-1, 1, 16, dtype=numpy.float32).reshape(1, 16)
actual, (expected,) = run_engine(inputs), session.run(None, {"in": inputs})
numpy.testing.assert_allclose(actual, expected, rtol=1e-2, atol=1e-2)  # TensorRT may multiply in TF32

imports = [name for name in sys.modules if name in ("fixture_internals._core", trt.__name__)]
with open(os.environ["LIVE_ENGINE_JOURNAL"], "a") as journal:
    row = {"gpu": gpu, "imports": imports, "bindings": engine_bindings(), "error": float(abs(actual - expected).max())}
    print(json.dumps(row), file=journal)
