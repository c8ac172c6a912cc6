"""Who shares an id, the proof of that from the binary, and rewriting a built wheel."""
