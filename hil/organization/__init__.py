"""Tasks in a rig: their tables, what the planner is asked, and the plan in the arena."""
