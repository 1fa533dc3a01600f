"""Trying drafts on one request, and keeping such a case as a test of a policy."""
