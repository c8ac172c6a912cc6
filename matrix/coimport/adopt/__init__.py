"""Adds coimport to a project."""
