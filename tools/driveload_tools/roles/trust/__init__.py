"""Trust in the automation: training, evaluation and results. Start at `role`."""
