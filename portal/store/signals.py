"""What the store tells the apps above it, which connect in their `ready`."""

from django.dispatch import Signal

before_publishing = Signal()
"""Sent with `cluster`. A receiver raises Invalid if nothing may be published now."""

published = Signal()
"""Sent with `cluster` and `release` inside the transaction that makes it."""
