"""What a registry is shown."""

import base64
from dataclasses import dataclass, field

IDENTITY_TOKEN = "<token>"
"""The username that marks the password as an OAuth refresh token, as Azure's registries give."""


@dataclass(frozen=True, slots=True)
class Login:
    username: str
    password: str = field(repr=False)

    @property
    def header(self) -> str:
        return "Basic " + base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
