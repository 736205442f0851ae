"""The workload's scores, where programs import them. The rest of the role is in `roles.workload`."""
