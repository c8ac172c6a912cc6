"""The cells of a release, and the folder that holds their evidence."""
