"""Calls models."""
