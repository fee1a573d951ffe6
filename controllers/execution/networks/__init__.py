"""Trained networks as the scan runs them."""
