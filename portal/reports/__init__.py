"""Reports: what they hold, their formats, and their storage."""
