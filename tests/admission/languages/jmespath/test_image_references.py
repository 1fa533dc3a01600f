import pytest

from admission.images.reference import parse_reference

DIGEST = "sha256:" + "a" * 64

CASES = {  # image: (registry, path, repository, tag, digest)
    "nginx": ("docker.io", "nginx", "library/nginx", "latest", ""),
    "team/app:1.2": ("docker.io", "team/app", "team/app", "1.2", ""),
    "nginx:5000": ("docker.io", "nginx", "library/nginx", "5000", ""),
    "localhost/app": ("localhost", "app", "app", "latest", ""),
    "host:5000/a/b__c": ("host:5000", "a/b__c", "a/b__c", "latest", ""),
    "[::1]:5000/app:v1": ("[::1]:5000", "app", "app", "v1", ""),
    f"quay.io/app@{DIGEST}": ("quay.io", "app", "app", "", DIGEST),
}


@pytest.mark.parametrize("image, expected", CASES.items())
def test_parts(image, expected):
    found = parse_reference(image)
    assert (found.registry, found.path, found.repository, found.tag, found.digest) == expected


@pytest.mark.parametrize("image", ["", "Nginx", "a b", "a:", "a//b", "a@sha256:abc", "nginx\n", "a" * 300])
def test_refused(image):
    with pytest.raises(ValueError, match="not an image reference"):
        parse_reference(image)


def test_fields_of_the_images_variable():
    assert parse_reference(f"host:5000/team/app:1@{DIGEST}").fields() == {
        "registry": "host:5000",
        "path": "team/app",
        "name": "app",
        "tag": "1",
        "digest": DIGEST,
        "reference": f"host:5000/team/app@{DIGEST}",
        "referenceWithTag": "host:5000/team/app:1",
    }
