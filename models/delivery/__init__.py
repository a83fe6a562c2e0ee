"""The outbox and helpdesk threads."""
