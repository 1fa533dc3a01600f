"""What several plugins share, as they may not import each other."""
