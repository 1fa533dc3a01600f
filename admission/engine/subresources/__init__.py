"""Writes through a subresource, such as `scale`, which a rule for the object's kind judges as updates."""
