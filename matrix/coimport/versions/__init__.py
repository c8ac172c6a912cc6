"""Searches over versions: whether a set of pins passes, and where passing turns to failing."""
