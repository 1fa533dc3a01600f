"""Files of Kubernetes documents: reading them as kubectl does, and pointing at a line in them."""
