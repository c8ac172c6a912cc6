"""Frozen data that the stages pass to each other. Imports no other layer."""
