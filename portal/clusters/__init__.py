"""The clusters under this portal. Whatever is stored about one points at its row."""
