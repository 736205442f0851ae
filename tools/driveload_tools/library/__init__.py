"""The functions that the package offers to programs, and that the commands call."""
