"""Upkeep of a running installation: its certificates, its standby release and its removal."""
