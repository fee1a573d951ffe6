"""What an operator can tell a rig, one `Command` for each verb."""
