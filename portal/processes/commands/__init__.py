"""The subcommands that keep running, one in each module. `portal.cli` finds them by name."""
