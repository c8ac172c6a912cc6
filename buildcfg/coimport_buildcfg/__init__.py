"""What a build needs to isolate its modules. Standard library only."""
