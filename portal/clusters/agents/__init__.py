"""What is stored about a cluster's agent, and what it and the portal say to each other."""
