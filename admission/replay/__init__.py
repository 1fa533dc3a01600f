"""What a draft would have changed on recorded requests and existing objects. It knows no database."""
