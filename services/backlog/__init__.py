"""Backlog runs. The CLI and the console both call these functions."""
