"""The stages of `shop import`: detect the format, parse cells, stage rows, and merge."""
