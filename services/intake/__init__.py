"""Receives customer messages."""
