def parts():
    return list(coimport_models)


def check(part):
    model, builder = coimport_models[part], make_builder()
    if builder is None:
        return no_builder()
    try:
        network, complaint = parse(builder, model["path"])
        if network is None:
            return "kept", f"the parser refused it: {complaint}"
        plan, complaint = build(builder, network, for_this_gpu=False)
    except (RuntimeError, ValueError) as error:
        return "kept", f"refused: {error}"
    if plan is None:
        return "kept", f"parsed, and the builder refused it: {complaint}"
    shape, declared = list(network.get_output(0).shape), model["outputs"][0]["shape"]
    if shape != declared:
        return "broken", f"the output has the shape {shape}, not {declared}"
    return "kept", "parsed and built"
