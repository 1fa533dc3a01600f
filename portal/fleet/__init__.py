"""The portal's side of a fleet: adding and removing clusters, and answering their agents."""
