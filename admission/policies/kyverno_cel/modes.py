"""What a policy or an exception is for: requests of Kubernetes, or JSON payloads."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from admission.values import Json


def _is_admission(mode: Json) -> Json:
    if mode in ("HTTP", "Envoy"):
        raise ValueError(
            f"the mode {mode} is not supported, since it authorizes traffic and is no admission; "
            "keep this on Kyverno's authorization server"
        )
    return mode or "Kubernetes"


EvaluationMode = Annotated[Literal["Kubernetes", "JSON"], BeforeValidator(_is_admission)]
