"""The workload filters and the gate: training, evaluation and results. Start at `role`."""
