"""Replays tickets with known outcomes on a temporary copy of the shop."""
