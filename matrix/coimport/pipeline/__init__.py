"""Joins the stages into what each command does."""
