"""One module for each subcommand, which it holds as `command`."""
