"""The shop kept in Deskhand's own database."""
