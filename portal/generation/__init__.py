"""Work after the reply: generated objects, changes to existing ones, and plugins' effects."""
