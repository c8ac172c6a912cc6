"""What the rules reason with."""
