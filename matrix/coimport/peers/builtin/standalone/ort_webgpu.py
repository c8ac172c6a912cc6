if "WebGpuExecutionProvider" in ort.get_available_providers():
    ort_providers.insert(0, "WebGpuExecutionProvider")  # with no adapter, ORT falls back to the CPU
