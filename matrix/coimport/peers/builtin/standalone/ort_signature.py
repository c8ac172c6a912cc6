def parts():
    return [f"{name}, session" for name in coimport_models]


def check(part):
    model = coimport_models[part.rpartition(", ")[0]]
    try:
        session = ort_session(model["path"])
    except Exception as error:
        return "not run", f"ONNX Runtime refused the model: {error}"
    inputs = [describe(each, each.shape) for each in session.get_inputs()]
    outputs = [describe(each, each.shape or None) for each in session.get_outputs()]  # [] is also an unknown rank
    return compare_signature(model, inputs, outputs)


def describe(argument, shape):
    sizes = shape and [size if isinstance(size, int) else None for size in shape]
    return argument.name, argument.type[len("tensor(") : -1], sizes
