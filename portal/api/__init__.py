"""The REST API: thin views over the services and the querysets that the pages use."""
