"""Runs a scenario in a fresh process and reads back what happened."""
