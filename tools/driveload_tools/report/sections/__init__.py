"""The sections that are no one role's. Each has a line in `report.page.SECTIONS`."""
