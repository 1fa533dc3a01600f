"""Keep one PolicyReport in each namespace, for dashboards that read them."""

import hashlib
from collections.abc import Iterator

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import PAGE_SIZE, Api, ApiError, is_segment, path_of
from admission.offline.output.policy_report import API_VERSION, policy_report
from admission.registration.names import DOMAIN, INSTALLATION_LABEL
from admission.spool.record import json_bytes
from admission.values import JsonObject, dig
from portal.clusters.models import Cluster
from portal.reports.formats.policy_reports import parts
from portal.reports.kinds.compliance import Standing
from portal.store.installation import installation_id

DIGEST = f"{DOMAIN}/digest"
LEFT_OUT = f"{DOMAIN}/results-left-out"

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_APPLY = "application/apply-patch+yaml"


def write_policy_reports(cluster: Cluster, api: Api, cluster_name: str) -> JsonObject:
    """Writes those that differ, and deletes those with nothing to say. Raises LookupFailed."""
    installation = installation_id()
    name, standing = f"gatehouse-{installation}", Standing(cluster)
    stored, written, refusals = dict(_stored(api, installation)), 0, []
    for namespace, counts in sorted(standing.by["summary"].items()):
        results = next(parts(standing.results_in(namespace)), [])
        report = policy_report(name, results, counts, namespace)
        digest = hashlib.sha256(json_bytes((cluster_name, report))).hexdigest()[:32]
        if stored.pop(namespace, None) == digest or not is_segment(namespace or "-"):
            continue
        left_out = str(max(0, counts.total() - len(results)))
        report["metadata"] |= {
            "labels": {"app.kubernetes.io/managed-by": "gatehouse", INSTALLATION_LABEL: installation},
            "annotations": {f"{DOMAIN}/cluster": cluster_name, DIGEST: digest, LEFT_OUT: left_out},
        }
        query = {"fieldManager": "gatehouse", "force": "true"}
        try:
            api.call("PATCH", _path(namespace, name), Deadline(), report, query=query, content_type=_APPLY)
            written += 1
        except ApiError as error:
            # A namespace that has gone, or is going, takes no new object.
            if error.status != 404 and "NamespaceTerminating" not in str(dig(error.body, "details")):
                refusals.append(f"{namespace or 'the cluster'}: {error}")
    for namespace in stored:
        api.delete(_path(namespace, name), Deadline())
    if refusals:
        raise LookupFailed(f"{len(refusals)} of the PolicyReports were refused, first that of {refusals[0]}")
    return {"written": written, "deleted": len(stored)}


def _path(namespace: str, name: str) -> str:
    return path_of(API_VERSION, "policyreports" if namespace else "clusterpolicyreports", namespace, name)


def _stored(api: Api, installation: str) -> Iterator[tuple[str, str]]:
    """The namespace and the digest of each of ours."""
    for resource in ("policyreports", "clusterpolicyreports"):
        query: JsonObject = {"labelSelector": f"{INSTALLATION_LABEL}={installation}", "limit": PAGE_SIZE}
        while query.get("continue") != "":
            try:
                page = api.call(
                    "GET", path_of(API_VERSION, resource), Deadline(), query=query, accept=_METADATA_ONLY
                )
            except ApiError as error:
                if error.status != 404:
                    raise
                raise LookupFailed(
                    f"the cluster does not serve {resource} of {API_VERSION}; install the CRD"
                ) from None
            for item in page["items"] or ():
                yield dig(item, "metadata", "namespace") or "", dig(item, "metadata", "annotations", DIGEST)
            query["continue"] = dig(page, "metadata", "continue") or ""
