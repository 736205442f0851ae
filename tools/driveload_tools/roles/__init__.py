"""A package for each role, with its options, training, evaluation and report. `table` lists them."""
