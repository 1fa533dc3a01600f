"""The log as one person may read it. Masking needs the rules of a release, so it lies above the store."""
