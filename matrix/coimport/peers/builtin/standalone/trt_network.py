class Messages(trt.ILogger):
    def __init__(self):
        trt.ILogger.__init__(self)
        self.errors = []

    def log(self, severity, message):
        if int(severity) <= int(trt.ILogger.ERROR):
            self.errors.append(message)


logger = Messages()
alive = []  # without a driver some TensorRT objects crash when destroyed, which is not what is being tried


def make_builder():
    """None where TensorRT needs a GPU to make one."""
    try:
        alive.append(trt.Builder(logger))
    except (TypeError, RuntimeError):
        return None
    return alive[-1]


def no_builder():
    return "not run", "TensorRT could not make a Builder, which needs a GPU"


def parse(builder, path):
    """The network, or None and the parser's first complaint."""
    flags = trt.NetworkDefinitionCreationFlag
    network = builder.create_network(1 << int(flags.EXPLICIT_BATCH) if hasattr(flags, "EXPLICIT_BATCH") else 0)
    trt.init_libnvinfer_plugins(logger, "")
    parser = trt.OnnxParser(network, logger)
    alive.extend([network, parser])
    del logger.errors[:]
    if parser.parse_from_file(path):
        return network, ""
    return None, logger.errors[0] if logger.errors else "the parser gave no reason"


def build(builder, network, for_this_gpu):
    """The plan, or None and the builder's first complaint."""
    config = builder.create_builder_config()
    alive.append(config)
    if hasattr(config, "set_compute_capability") and not for_this_gpu:  # TensorRT-RTX can build for an absent GPU
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    if any(size < 0 for tensor in inputs for size in tensor.shape):
        profile = builder.create_optimization_profile()
        for tensor in inputs:
            shape = [1 if size < 0 else size for size in tensor.shape]
            profile.set_shape(tensor.name, shape, shape, shape)
        config.add_optimization_profile(profile)
    del logger.errors[:]
    plan = builder.build_serialized_network(network, config)
    return plan, "".join(logger.errors[:1])
