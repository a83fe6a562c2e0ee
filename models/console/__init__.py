"""Console state."""
