"""Read models for the console, the API and the metrics."""
