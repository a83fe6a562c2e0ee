"""Celery tasks and periodic jobs. Each task takes a row id, calls one service, and is safe to run twice."""
