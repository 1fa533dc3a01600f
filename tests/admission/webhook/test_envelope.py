"""Finding the uid in a body that is never parsed."""

import json

from hypothesis import given
from hypothesis import strategies as st

from admission.webhook.envelope import Envelope

TEXT = st.text('"\\{}[]:, ', max_size=6) | st.sampled_from(["uid", "request", '"uid":"x"', "x" * 5000])
NOISE = st.recursive(
    TEXT, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3)
)


@given(NOISE, NOISE, st.booleans(), st.integers(50, 9000))
def test_only_the_requests_own_uid_is_found_wherever_chunks_end(before, after, sort_keys, size):
    request = {"object": {"uid": "decoy", "apiVersion": "v1", "x": before}, "uid": 'a"b', "userInfo": after}
    review = {"request": request, "apiVersion": "admission.k8s.io/v1"}
    body = json.dumps(review, sort_keys=sort_keys).encode()
    envelope = Envelope(body[start : start + size] for start in range(0, len(body), size))
    assert (envelope.uid, envelope.api_version) == ('a"b', "admission.k8s.io/v1")
