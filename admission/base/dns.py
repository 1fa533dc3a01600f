"""The syntax of DNS names, as Kubernetes has it."""

DNS_LABEL = "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
"""A pattern for one part of a name, and so for the name of a Namespace or a Service."""
