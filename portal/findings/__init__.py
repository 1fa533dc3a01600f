"""What is wrong with the objects in the cluster: scans, audits after the reply, and Events."""
