"""Fetches what cosign stores in a registry, in the tag form or as bundles."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from admission.base.errors import LookupFailed
from admission.base.limits import MIB, Deadline
from admission.images.layouts import BUNDLE, ENVELOPE, MALFORMED, SIMPLE, Signature, from_bundle, from_layer
from admission.images.queries import ANY_STATEMENT
from admission.images.registry import Repository
from admission.values import Json, dig, dig_list

MAX_SIGNATURES = 100
MAX_SIGNATURE_BYTES = 32 * MIB
LARGEST_SIGNATURE = MIB
"""Anything larger is an attestation, such as an SBOM."""

SIGNATURE_PREDICATE = "https://sigstore.dev/cosign/sign/v1"

# An index that a client keeps in place of the referrers API gives the type of the config, which is empty.
_WORTH_OPENING = (BUNDLE, "application/vnd.dev.cosign.artifact.", "application/vnd.oci.empty.")


def under_tag(
    repository: Repository, digest: str, prefix: str, predicate: str, deadline: Deadline
) -> list[Signature]:
    """With no predicate type, the signatures; else the attestations that may be of that type."""
    suffix = "sig" if predicate in ("", ANY_STATEMENT) else "att"
    manifest = repository.manifest(f"{prefix}{digest.replace(':', '-')}.{suffix}", deadline)
    layers = dig_list(manifest.content, "layers") if manifest else []
    wanted = (one for one in layers if _may_be(predicate, dig(one, "annotations", "predicateType")))
    return _download(repository, wanted, deadline)


def among_referrers(
    repository: Repository, digest: str, predicate: str, deadline: Deadline
) -> list[Signature]:
    def is_wanted(described: Json) -> bool:
        label = dig(described, "annotations", "dev.sigstore.bundle.predicateType")
        kind = str(dig(described, "artifactType") or BUNDLE)
        return kind.startswith(_WORTH_OPENING) and _may_be(predicate, label)

    descriptors = _bounded(filter(is_wanted, repository.referrers(digest, deadline)))
    manifests = (repository.child(descriptor, deadline) for descriptor in descriptors)
    contents = (manifest.content for manifest in manifests if manifest and is_wanted(manifest.content))
    layers = (layer for content in contents for layer in dig_list(content, "layers"))
    return _download(repository, (layer for layer in layers if predicate or not _is_large(layer)), deadline)


def _is_large(layer: Json) -> bool:
    return type(size := dig(layer, "size")) is int and size > LARGEST_SIGNATURE


def _may_be(predicate: str, label: Json) -> bool:
    """A label only saves fetching what is of no use. cosign 3.0 labels every bundle as a signature."""
    return "/" not in str(label) or label == SIGNATURE_PREDICATE or predicate in (label, ANY_STATEMENT)


def _bounded(items: Iterable[Json]) -> list[Json]:
    listed = list(islice(items, MAX_SIGNATURES + 1))
    if len(listed) > MAX_SIGNATURES:
        raise LookupFailed(f"the image has more signatures than the limit of {MAX_SIGNATURES}")
    return listed


def _download(repository: Repository, layers: Iterable[Json], deadline: Deadline) -> list[Signature]:
    signed = (one for one in layers if str(dig(one, "mediaType")).startswith((BUNDLE, ENVELOPE, SIMPLE)))
    found: list[Signature] = []
    total = 0
    for layer in _bounded(signed):
        blob = repository.blob(layer, deadline)
        if (total := total + len(blob)) > MAX_SIGNATURE_BYTES:
            raise LookupFailed(f"the image's signatures went past the limit of {MAX_SIGNATURE_BYTES:,} bytes")
        read = from_bundle(blob) if layer["mediaType"].startswith(BUNDLE) else from_layer(layer, blob)
        with suppress(*MALFORMED):  # it signs nothing, and must not hide those that do
            found += islice(read, MAX_SIGNATURES)
    return found
