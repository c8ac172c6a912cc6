"""Test that native wheels share a process in any import order and exit cleanly."""

__version__ = "0.2.0"
