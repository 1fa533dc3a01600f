"""The policy kinds, a subpackage for each family."""
