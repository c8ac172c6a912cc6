"""Starts a target interpreter, kills its process tree, and decodes how it ended."""
