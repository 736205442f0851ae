"""The driver's average workload profile: training, evaluation and results. Start at `role`."""
