"""The long-running processes: webhook, relay, portal and workers, and what supervises them.

A command imports what its children need and then forks them, so that each starts at once and they share
that memory. It must therefore start no thread, and hold no connection, while it supervises.
"""
