def compare_signature(model, inputs, outputs):
    """`inputs` and `outputs` hold (name, type, shape), with ONNX's type names and None for an open dimension."""
    differences = [*_differences("input", model["inputs"], inputs), *_differences("output", model["outputs"], outputs)]
    if differences:
        return "broken", "; ".join(differences)
    return "kept", f"names, shapes and types of {len(inputs)} in and {len(outputs)} out agree"


def _differences(kind, declared, found):
    wanted = {tensor["name"]: tensor for tensor in declared}
    names = [name for name, _, _ in found]
    yield from (f"the {kind} {name} is missing" for name in wanted if name not in names)
    for index, (name, type_name, shape) in enumerate(found):
        if name not in wanted or (kind == "input" and name in names[:index]):
            yield f"an extra {kind}, {name}"
            continue
        if wanted[name]["type"] not in (None, type_name):
            yield f"the {kind} {name} is {type_name}, not {wanted[name]['type']}"
        if not _fits(shape, wanted[name]["shape"], may_be_open=kind == "output"):
            yield f"the {kind} {name} has the shape {shape}, not {wanted[name]['shape']}"


def _fits(shape, declared, may_be_open):
    """A runtime may work out what the model leaves open, and may leave an output open until it runs."""
    if declared is None or shape is None:
        return declared is None or may_be_open
    return len(shape) == len(declared) and all(
        wanted in (None, size) or (size is None and may_be_open) for size, wanted in zip(shape, declared)
    )
