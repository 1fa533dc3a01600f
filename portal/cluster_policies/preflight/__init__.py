"""What stands between a cluster's Kyverno or Gatekeeper and the cut-over. It only reads the cluster."""
