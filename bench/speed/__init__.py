"""Deskhand's speed, beside other ways to build the same agent. `docs/speed.md` gives the method."""
