"""The steps of `coimport run`."""
