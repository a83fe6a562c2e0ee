"""Classifies a message and selects the tier that answers it."""
