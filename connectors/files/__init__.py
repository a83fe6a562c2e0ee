"""Files that people give us and get back."""
