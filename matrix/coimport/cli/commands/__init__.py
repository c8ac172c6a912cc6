"""One module per command, each with `add_arguments` and `run`. They import the pipeline late, to start fast."""
