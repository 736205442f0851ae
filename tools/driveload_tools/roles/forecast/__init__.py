"""The forecast of workload: training, evaluation and results. Start at `role`."""
