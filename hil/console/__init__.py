"""The web console: what it is told of a rig, and in `page`, its files."""
