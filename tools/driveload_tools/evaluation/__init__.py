"""What the roles share in their evaluation: intervals, metrics, held-out workload and the tables of results."""
