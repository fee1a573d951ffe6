"""Melts a rule base into a network, trains its numbers, and extracts its rules. The network is a fuzzy system."""
