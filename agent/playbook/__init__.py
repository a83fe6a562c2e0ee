"""Decisions that need no model."""
