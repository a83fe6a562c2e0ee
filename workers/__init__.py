"""Worker roles, Flower, and the launcher that keeps them running."""
