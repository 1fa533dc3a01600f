"""The one door to everything outside a request: live, from files, or as recorded."""
