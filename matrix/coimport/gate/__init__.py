"""Decides whether a folder of results may be released."""
