"""A folder of trips: its drivers, labels and folds, and the one way in which they go through the engine."""
