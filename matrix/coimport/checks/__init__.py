"""The parts of one `coimport check`: its options, the request for the engine, and the result."""
