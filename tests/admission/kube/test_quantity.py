import pytest

from admission.kube.quantity import parse_quantity, try_quantity

CANONICAL = {
    "0Gi": "0",
    "0.5": "500m",
    "1000m": "1",
    "+1000": "1k",
    "1024": "1024",
    "1024Mi": "1Gi",
    "1.5Gi": "1536Mi",
    "0.5Ki": "512",
    "0.1Ki": "102400m",
    "-2048Ki": "-2Mi",
    "1e3": "1e3",
    "1E4": "10e3",
    "1e-1": "100e-3",
    "1E": "1E",
    "0.1n": "1n",
    "-0.1n": "-1n",
    "9Ei": "9223372036854775807",
    "5.": "5",
}


@pytest.mark.parametrize("text, canonical", CANONICAL.items())
def test_canonical_text(text, canonical):
    assert str(parse_quantity(text)) == canonical


@pytest.mark.parametrize(
    "text", ["", " 1", "1 ", "1\n", "1K", "1mi", "1.1.M", "1e", "1e999999999", "9" * 5000]
)
def test_not_a_quantity(text):
    assert try_quantity(text) is None
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


def test_comparison_ignores_the_format():
    assert parse_quantity("1Ki") == parse_quantity("1024") > parse_quantity("1k")


@pytest.mark.parametrize(
    "left, right, total, difference",
    [("1Gi", "512Mi", "1536Mi", "512Mi"), ("0", "1Ki", "1Ki", "-1Ki"), ("1", "100m", "1100m", "900m")],
)
def test_arithmetic(left, right, total, difference):
    assert str(parse_quantity(left) + parse_quantity(right)) == total
    assert str(parse_quantity(left) - parse_quantity(right)) == difference


@pytest.mark.parametrize("text, whole, milli", [("1500m", 2, 1500), ("1u", 1, 1), ("-1500m", -2, -1500)])
def test_rounding_is_away_from_zero(text, whole, milli):
    assert (parse_quantity(text).value(), parse_quantity(text).milli_value()) == (whole, milli)
