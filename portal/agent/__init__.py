"""The relay of a cluster in a fleet. It knows the portal only by HTTPS, and has no database or broker."""
