"""Runs one step of a ticket."""
