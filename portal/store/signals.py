"""What the store tells and asks the apps above it, which connect in their `ready`."""

from django.dispatch import Signal

before_publishing = Signal()
"""A receiver raises Invalid if nothing may be published now."""

published = Signal()
"""Sent with `release` inside the transaction that makes it."""

ask_for_cluster = Signal()
"""A receiver answers True if the workers have a cluster."""
