if "CUDAExecutionProvider" in ort.get_available_providers() and cuda_device():
    ort_providers.insert(0, "CUDAExecutionProvider")
