"""A Cafe24 mall, through the Admin API."""
