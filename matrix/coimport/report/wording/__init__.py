"""The phrases that every format shares."""
