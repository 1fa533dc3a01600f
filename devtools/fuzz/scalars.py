"""Quantities and image references: what is read, printed and read again is the same."""

from admission.images.reference import parse_reference
from admission.kube.quantity import MAX_EXPONENT, try_quantity
from devtools.fuzz.choices import Choices

_QUANTITY = ("1", "0", "9" * 19, "1024", ".", "-", "+", "e", "E", "999", "Ki", "Ei", "m", "n", "G", "²", " ")
_IMAGE = (
    "app",
    "a.io/",
    "localhost",
    ":5000",
    "/",
    "[::1]/",
    "A",
    ":v1",
    "__",
    "-",
    ".",
    "@sha256:" + "a" * 64,
)


def quantities(data: bytes) -> None:
    quantity = try_quantity(Choices(data).joined(_QUANTITY))
    if quantity is None:
        return
    assert abs(quantity.value()) >= abs(quantity.amount)
    assert (quantity - quantity).nanos == 0
    printed = str(quantity)
    if abs(quantity.amount) < 10**MAX_EXPONENT:
        assert try_quantity(printed) == quantity


def images(data: bytes) -> None:
    try:
        reference = parse_reference(Choices(data).joined(_IMAGE))
    except ValueError:
        return
    assert str(parse_reference(str(reference))) == str(reference)
    assert not {"", ".", ".."} & set(reference.repository.split("/"))  # it becomes part of a URL
