"""The preferred driving style: training, evaluation and results. Start at `role`."""
