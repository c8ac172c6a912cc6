trt = coimport_peer


def trt_cuda_major():
    """Only the wheel's name says which CUDA it was built for."""
    import os

    site = os.path.dirname(os.path.dirname(trt.__file__))
    prefix = trt.__name__.replace("_bindings", "") + "_cu"
    majors = [name[len(prefix) :][:2] for name in os.listdir(site) if name.startswith(prefix)]
    return max((int(major) for major in majors if major.isdigit()), default=12 if trt.__version__[0] == "8" else 13)


def trt_runtime(logger):
    """None without a GPU. With no usable driver TensorRT still returns a Runtime, and destroying it crashes."""
    device = cuda_device(trt_cuda_major())
    if device is None:
        return None
    coimport_note("gpu", f"a TensorRT Runtime on {device}")
    return trt.Runtime(logger)
