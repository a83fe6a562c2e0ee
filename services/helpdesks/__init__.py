"""Reads helpdesk threads."""
