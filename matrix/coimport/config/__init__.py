"""Reads and checks `[tool.coimport]`."""
