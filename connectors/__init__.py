"""Integrations with external systems and files."""
