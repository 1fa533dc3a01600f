"""The portal's pages. They call the apps' services, and hold no rule of their own."""
