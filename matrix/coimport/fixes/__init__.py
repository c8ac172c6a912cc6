"""The remedies that `--fix` tries, and the folder that it writes them to."""
