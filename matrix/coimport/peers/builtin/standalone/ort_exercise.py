import numpy
from onnxruntime.datasets import get_example

ort_native = ort.capi._pybind_state

try:  # one of ORT's own exception classes
    ort.InferenceSession(b"junk", providers=["CPUExecutionProvider"])
except ort_native.InvalidProtobuf:
    pass
else:
    raise AssertionError("ONNX Runtime accepted junk as a model")

try:  # std::out_of_range, which another module's translator can capture
    ort_native.OrtValueVector()[0]
except IndexError:
    pass
else:
    raise AssertionError("ONNX Runtime indexed an empty vector")

assert list(ort_native.OrtValueVector()) == []  # the end of a native iterator is a C++ exception too

ort_sigmoid = ort_session(get_example("sigmoid.onnx"))
ort_input = numpy.linspace(-3, 3, 60, dtype="float32").reshape(3, 4, 5)
(ort_output,) = ort_sigmoid.run(None, {"x": ort_input})
assert numpy.allclose(ort_output, 1 / (1 + numpy.exp(-ort_input)), atol=1e-3), "ONNX Runtime computed a wrong sigmoid"
