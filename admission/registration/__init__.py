"""The webhook configurations: what they should hold, keeping them so, and removing them."""

from admission.registration.exclusions import hidden
from admission.registration.removal import withdraw

__all__ = ["hidden", "withdraw"]
