"""Test that native wheels share a process in any import order and exit cleanly."""

__version__ = "0.3.0"
