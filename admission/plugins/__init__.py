"""Built-in plugins. Each module has one, as PLUGIN, and imports no other."""
