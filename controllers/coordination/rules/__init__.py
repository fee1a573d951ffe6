"""The expert system: rules on a blackboard of signals and facts, chained forward in every scan."""
