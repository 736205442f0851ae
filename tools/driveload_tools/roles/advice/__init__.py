"""The advice on which assistance to offer: training, evaluation and results. Start at `role`."""
