"""Training of feed-forward networks and self-organising maps."""
