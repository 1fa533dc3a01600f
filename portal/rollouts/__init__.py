"""Watching the stage of a roll-out that soaks. `portal.store.rollouts` moves it."""
