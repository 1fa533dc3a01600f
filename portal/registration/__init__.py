"""Keeping this installation registered, and what the portal shows of it."""
