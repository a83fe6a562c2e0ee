"""Product and document search, for every kind of shop."""
