"""How pages write dates: as the log and the command line do."""
