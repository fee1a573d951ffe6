"""From logs to what networks, maps and neuro-fuzzy systems are trained on."""
