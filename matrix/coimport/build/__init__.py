"""Turns a project into a wheel, and reads from that wheel whether its modules are isolated."""
