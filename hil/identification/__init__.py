"""From a log, or from a test on a live loop, to a model and the files and words that present it."""
