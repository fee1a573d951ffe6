"""Tuning and campaigns: many runs of scenarios, on lanes, threads or a cluster."""
