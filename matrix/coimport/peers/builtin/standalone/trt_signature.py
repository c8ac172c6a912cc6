ONNX_TYPES = {"HALF": "float16", "BF16": "bfloat16"}


def parts():
    return [f"{name}, {stage}" for name in coimport_models for stage in ("parsed network", "engine")]


def check(part):
    name, _, stage = part.rpartition(", ")
    runtime = trt_runtime(logger) if stage == "engine" else None
    if stage == "engine" and runtime is None:
        return "not run", "loading an engine needs a GPU"
    builder = make_builder()
    if builder is None:
        return no_builder()
    network, complaint = parse(builder, coimport_models[name]["path"])
    if network is None:
        return "not run", f"the parser refused the model: {complaint}"
    if runtime is None:
        return compare_signature(coimport_models[name], *network_signature(network))
    plan, complaint = build(builder, network, for_this_gpu=True)
    engine = None if plan is None else runtime.deserialize_cuda_engine(plan)
    alive.extend([runtime, engine])
    if engine is None:
        return "not run", f"no engine could be made on this GPU: {complaint or ''.join(logger.errors[:1])}"
    return compare_signature(coimport_models[name], *engine_signature(engine))


def network_signature(network):
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    outputs = [network.get_output(index) for index in range(network.num_outputs)]
    return [[describe(each.name, each.dtype, each.shape) for each in side] for side in (inputs, outputs)]


def engine_signature(engine):
    inputs, outputs = [], []
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        side = inputs if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT else outputs
        side.append(describe(name, engine.get_tensor_dtype(name), engine.get_tensor_shape(name)))
    return inputs, outputs


def describe(name, data_type, dims):
    try:
        shape = [None if size < 0 else size for size in dims]
    except (ValueError, OverflowError):  # an unknown rank
        shape = None
    return name, ONNX_TYPES.get(data_type.name, data_type.name.lower()), shape
