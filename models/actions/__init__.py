"""Actions, their approvals and their locks."""
