ort = coimport_peer
ort_providers = ["CPUExecutionProvider"]
ort.disable_telemetry_events()


def ort_session(model):
    session = ort.InferenceSession(model, providers=ort_providers)
    provider = session.get_providers()[0]  # one that could not start is left out
    if provider != "CPUExecutionProvider":
        coimport_note("gpu", f"ONNX Runtime's {provider}")
    return session
