"""Runs a compiled release on one review: the plan, chains, matching, the decision and its reply."""
