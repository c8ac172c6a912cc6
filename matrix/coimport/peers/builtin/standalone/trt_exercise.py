trt_shape = trt.Dims([1, 2])
trt_fields = trt.PluginFieldCollection()

# Dims throws a Python error through C++. The collection throws a std::runtime_error, which a translator can capture.
for trt_sequence in (trt_shape, trt_fields):
    try:
        trt_sequence[5]
    except IndexError:
        pass
    else:
        raise AssertionError("TensorRT indexed past the end")

assert list(trt_shape) == [1, 2]
assert list(trt_fields) == []  # the end of a native iterator is a C++ exception too

trt_logger = trt.Logger()
trt_live_runtime = trt_runtime(trt_logger)
