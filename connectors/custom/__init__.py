"""Custom tools."""
