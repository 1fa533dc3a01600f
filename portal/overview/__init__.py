"""The first page: what the webhook has decided, and whether all is well."""
