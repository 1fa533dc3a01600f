"""Celery tasks: thin, safe to repeat, and started by name."""
