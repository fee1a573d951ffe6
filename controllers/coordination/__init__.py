"""The coordination tier: what keeps the loops in step."""
