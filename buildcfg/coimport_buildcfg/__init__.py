"""What a build needs to isolate its modules. Standard library only, and Python 3.8+: it runs inside the build."""
