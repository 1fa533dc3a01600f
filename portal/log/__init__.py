"""The decision log in the database: shipping, storing, searching and retention."""
