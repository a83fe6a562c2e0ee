"""State shared across workers about model providers and vendor APIs."""
