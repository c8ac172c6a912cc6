import numpy


def parts():
    return list(coimport_models)


def check(part):
    model = coimport_models[part]
    shape, kernel = model["inputs"][0]["shape"], model["kernel"]
    # A slope, so that a window of the wrong size or in the wrong place gives another maximum and another mean.
    # Small whole numbers, so that a window sums exactly in 32 bits in any order.
    rows, columns = numpy.indices(shape[2:])
    image = ((rows + 2 * columns) // 8).astype("float32")
    try:
        (output,) = ort_session(model["path"]).run(None, {"x": image.reshape(shape)})
    except Exception as error:
        return "kept", f"refused: {error}"
    pool = numpy.max if model["operator"] == "MaxPool" else numpy.mean
    starts = range(len(image) - kernel + 1)
    exact = image.astype("float64")
    expected = numpy.array([[[[pool(exact[y : y + kernel, x : x + kernel]) for x in starts] for y in starts]]])
    if output.shape != expected.shape:
        return "broken", f"the output has the shape {output.shape}, not {expected.shape}"
    if not numpy.allclose(output, expected, rtol=1e-3):
        return "broken", f"the values are off by up to {numpy.abs(output - expected).max():.3g}"
    return "kept", "computed the right values"
