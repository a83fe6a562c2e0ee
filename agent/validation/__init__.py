"""The parts of the reply check."""
