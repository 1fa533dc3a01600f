"""How a supervisor tells every worker that the replica is about to stop."""

from pathlib import Path

from admission.base.data_folder import DataDir


def stop_marker(data: DataDir) -> Path:
    """While this file exists, workers fail /readyz and ask callers to close their connections."""
    return data.run / "stopping"
