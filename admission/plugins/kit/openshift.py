"""What OpenShift's plugins have in common: the header of a config, and APIs that a cluster may lack."""

from pydantic import Field

from admission.base.errors import LookupFailed, describe
from admission.cluster.door import Door
from admission.cluster.queries import Get, ListObjects
from admission.documents.schema import Spec
from admission.plugin import RefusalStatus
from admission.values import Json

BUILD_GROUP = "build.openshift.io"
INVALID = RefusalStatus(422, "Invalid")
KIND = Field(description="As for `apiVersion`.")


class ConfigFile(Spec):
    api_version: str | None = Field(None, description="Accepted so that OpenShift's file can be pasted in.")


class GroupResource(Spec):
    group: str = Field("", description="The API group. Empty for the core group.")
    resource: str = Field(min_length=1, description="The plural name, such as `pods`.")


def ask_api(door: Door, query: Get | ListObjects, fix: str) -> Json:
    """Names the API on failure: the apiserver's 404 for one that it does not serve names nothing."""
    try:
        return door.ask(query)
    except LookupFailed as error:
        cause = f"{query.resource} of {query.api_version} cannot be read: {error}"
        raise LookupFailed(describe("", cause, fix)) from None
