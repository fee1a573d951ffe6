"""The organization tier: plans tasks, chooses between ways of doing them, and learns from what they cost."""
