"""Turns a config into cells, and binds results to a plan and a source."""
