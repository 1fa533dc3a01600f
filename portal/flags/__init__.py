"""The flags and errors that the short commands and the servers share."""
