"""Proposes, approves and executes writes."""
