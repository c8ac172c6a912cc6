"""Scripts that are quoted in bug reports. They use the standard library alone."""
