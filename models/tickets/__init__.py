"""Tickets, their messages, steps and transcripts."""
