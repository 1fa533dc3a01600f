"""What every app uses: the broker, the database's address, logging and paging. It holds no model."""
