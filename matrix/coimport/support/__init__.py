"""Files, the cache and child processes: what every stage needs from the machine."""
