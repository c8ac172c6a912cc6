logger = trt.Logger(trt.Logger.ERROR)
made = []  # the promise is about creation, so nothing is destroyed


def creators():
    trt.init_libnvinfer_plugins(logger, "")
    registry = trt.get_plugin_registry()
    found = registry.all_creators if hasattr(registry, "all_creators") else registry.plugin_creator_list
    return {f"{each.plugin_namespace} {each.name} v{each.plugin_version}".strip(): each for each in found}


def parts():
    return sorted(creators())


def check(part):
    creator = creators()[part]
    phase = [trt.TensorRTPhase.BUILD] if type(creator).__name__ == "IPluginCreatorV3One" else []
    try:
        made.append(creator.create_plugin("contract", creator.field_names, *phase))
    except Exception as error:
        if "incompatible function arguments" in str(error):  # the call never reached the creator
            return "not run", f"{type(creator).__name__}.create_plugin takes other arguments"
        return "kept", "raised an exception"
    return "kept", "returned null" if made[-1] is None else "made a plugin"
