"""Backlog queries."""
