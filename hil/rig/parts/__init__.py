"""The rig file's sections for the upper tiers, one `Part` in each file."""
