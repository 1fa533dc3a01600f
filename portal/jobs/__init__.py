"""Background jobs. Each is a row, so that a lost message or a dead worker loses no work."""
