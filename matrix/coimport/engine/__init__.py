"""Chooses scenarios, runs them, and narrows each failure down until it can be diagnosed."""
