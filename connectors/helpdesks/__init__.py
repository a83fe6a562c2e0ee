"""Helpdesk adapters. Each module has the name of its settings section and defines `Adapter`."""
