"""The upper tiers' Python, one `Desk` in each file."""
