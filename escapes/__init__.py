"""Measures how many faulty releases get past `coimport run` and `coimport gate`."""
