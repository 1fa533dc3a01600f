"""Users, their roles and tokens, logging in, and the record of what they change."""
