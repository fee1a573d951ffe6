"""Models of a plant from its logs, and the PID that such a model calls for."""
