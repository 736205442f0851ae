"""Distraction: training, evaluation and results. Start at `role`."""
