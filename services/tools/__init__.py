"""Executes tool calls."""
