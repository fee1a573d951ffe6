"""Changing a rig while it runs: what differs, what is carried over, and which version is which."""
