"""Measures each speed target beside its yardstick, in one run."""
