"""The DRF views that the apiserver calls, and their WSGI entry. Nothing here waits for a database."""
