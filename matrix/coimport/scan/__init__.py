"""Reads wheels and environments without running their code, and judges what it finds."""
