"""Settings and shipped defaults."""
