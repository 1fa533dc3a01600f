"""What generate rules and changes to existing objects ask for. `portal.generation` carries it out."""
