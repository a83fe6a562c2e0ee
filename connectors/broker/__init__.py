"""The Celery broker."""
