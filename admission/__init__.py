"""Decides admission requests. Knows no database and no queue."""
