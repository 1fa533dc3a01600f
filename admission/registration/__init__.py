"""The webhook configurations: what they should hold, keeping them so, and removing them."""

from admission.registration.hidden_steps import hidden
from admission.registration.removal import withdraw

__all__ = ["hidden", "withdraw"]
