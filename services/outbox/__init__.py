"""Sends deliveries."""
