"""A Secret in Gatehouse's own namespace."""

from base64 import b64decode, b64encode

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.values import dig_map


class OwnSecret:
    """Read from the apiserver: workers must agree, and a mounted one can be minutes old."""

    def __init__(self, api: Api, namespace: str, name: str) -> None:
        if not namespace:
            raise LookupFailed(f"the Secret {name} has no namespace; give --own-namespace")
        self.title = f"the Secret {namespace}/{name}"
        self._api = api
        self._path = path_of("v1", "secrets", namespace, name)
        if (stored := api.get(self._path, Deadline(), own_secret=True)) is None:
            raise LookupFailed(f"{self.title} does not exist")
        self._stored = stored
        self.files = {key: b64decode(value) for key, value in dig_map(stored, "data").items()}

    def write(self, files: dict[str, bytes]) -> None:
        """Only a change is written. It fails with 409 if someone else has written since it was read."""
        if files != self.files:
            body = self._stored | {"data": {key: b64encode(value).decode() for key, value in files.items()}}
            query = {"fieldManager": "gatehouse"}
            self._stored = self._api.call("PUT", self._path, Deadline(), body, query=query, own_secret=True)
            self.files = files
