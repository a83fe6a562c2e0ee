"""Builds model requests and handles their responses."""
