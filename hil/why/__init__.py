"""`hil why`: chains backward from a state of the rig to the readings behind it."""
