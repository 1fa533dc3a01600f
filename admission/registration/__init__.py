"""The webhook configurations: what they should hold, keeping them so, and removing them."""
