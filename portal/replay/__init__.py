"""Replays of drafts on the log: at once for the command, and as jobs for the portal."""
