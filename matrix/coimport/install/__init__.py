"""Finds interpreters and installs wheels into cached environments."""
