"""Shop state beyond the imported records."""
