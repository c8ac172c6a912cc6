"""Scripts that run inside the interpreter under test."""
