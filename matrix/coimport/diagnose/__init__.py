"""Names the cause of a failure. Pure: every process has been run before this is asked."""
