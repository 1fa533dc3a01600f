"""Deleting existing objects on a schedule, with a record of each."""
