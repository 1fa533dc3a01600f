"""Drafts of policies, chains and exceptions, and the releases made from them."""
