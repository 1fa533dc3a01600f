"""The workers' side of jobs: when one is due, whether it may run, and running it."""
