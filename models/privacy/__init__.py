"""Erasure and redaction of customer data."""
