"""Fuzzing of what Gatehouse parses itself. A target takes any bytes, and raises only on a fault."""
