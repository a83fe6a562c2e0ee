"""Keeps personal data out of storage, and away from providers."""
