"""What an operation of a JSON patch reads and writes of the object."""

from admission.kube.read_paths import ANY, Pattern
from admission.languages.path_tracing import Tracer, request_at


def trace_place(tracer: Tracer, pointer: Pattern, *, is_read: bool) -> None:
    """`is_read` is for the place of a `test`, and the source of a `copy` or `move`."""
    # A number is an item's position or a map's key, and `-` adds an item without meeting another.
    parts = [ANY if part.lstrip("+-").isdigit() else part for part in pointer]
    place = tracer.child(request_at("object"), *parts)
    if pointer[-1:] == ("-",):
        tracer.glance(request_at("object", *parts[:-1]))
    tracer.write(place)
    if is_read:
        tracer.use(place)
