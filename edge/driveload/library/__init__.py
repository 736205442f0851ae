"""What `import driveload` offers to notebooks and simulators, on top of the code that the commands run."""
