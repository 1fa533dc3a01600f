"""The parts of an AdmissionConfiguration and of an OpenShift master config that bear on the chain."""

from ipaddress import ip_interface
from typing import Any

from pydantic import ConfigDict, Field

from admission.documents.schema import Spec
from admission.values import JsonObject


class NamedConfig(Spec):
    name: str
    path: str = ""
    configuration: dict[str, Any] | None = None


class AdmissionConfiguration(Spec):
    api_version: str
    kind: str
    plugins: tuple[NamedConfig, ...] = ()


class DefaultAdmissionConfig(Spec):
    api_version: str = "v1"
    kind: str
    disable: bool = False


class PluginConfig(Spec):
    location: str = ""
    configuration: dict[str, Any] | None = None


class AdmissionConfig(Spec):
    plugin_config: dict[str, PluginConfig | None] = Field(default_factory=dict)
    plugin_order_override: tuple[str, ...] = ()


class _Excerpt(Spec):
    """A master config holds much else."""

    model_config = ConfigDict(extra="ignore")


class ClusterNetwork(_Excerpt):
    cidr: str


class NetworkConfig(_Excerpt):
    external_cidrs: tuple[str, ...] = Field((), alias="externalIPNetworkCIDRs")
    ingress_cidr: str = Field("", alias="ingressIPNetworkCIDR")
    service_cidr: str = Field("", alias="serviceNetworkCIDR")
    cluster_cidr: str = Field("", alias="clusterNetworkCIDR")
    """The older spelling of a single cluster network."""
    cluster_networks: tuple[ClusterNetwork, ...] = ()

    @property
    def has_ingress_range(self) -> bool:
        try:
            return "/" in self.ingress_cidr and not ip_interface(self.ingress_cidr).ip.is_unspecified
        except ValueError:
            return False


class ServiceAccountConfig(_Excerpt):
    limit_secret_references: bool = False


class ProjectConfig(_Excerpt):
    default_node_selector: str = ""


class Arguments(_Excerpt):
    config_files: tuple[str, ...] = Field((), alias="admission-control-config-file")


class KubernetesMasterConfig(_Excerpt):
    admission_config: AdmissionConfig = Field(default_factory=AdmissionConfig.model_construct)
    api_server_arguments: Arguments = Field(default_factory=Arguments.model_construct)


class MasterConfig(_Excerpt):
    admission_config: AdmissionConfig = Field(default_factory=AdmissionConfig.model_construct)
    network_config: NetworkConfig = Field(default_factory=NetworkConfig.model_construct)
    service_account_config: ServiceAccountConfig = Field(default_factory=ServiceAccountConfig.model_construct)
    project_config: ProjectConfig = Field(default_factory=ProjectConfig.model_construct)
    jenkins_pipeline_config: dict[str, Any] = Field(default_factory=dict)
    kubernetes_master_config: KubernetesMasterConfig = Field(
        default_factory=KubernetesMasterConfig.model_construct
    )

    def fed_configs(self) -> dict[str, JsonObject]:
        """What OpenShift handed to some plugins from outside their own configs."""
        network = self.network_config
        pods = [one.cidr for one in network.cluster_networks] or [network.cluster_cidr]
        configs: dict[str, JsonObject] = {
            "ExternalIPRanger": {
                "externalIPNetworkCIDRs": list(network.external_cidrs),
                "allowIngressIP": network.has_ingress_range,
            },
            "openshift.io/RestrictedEndpointsAdmission": {
                "restrictedCIDRs": list(filter(None, (network.service_cidr, *pods)))
            },
            "ServiceAccount": {"limitSecretReferences": self.service_account_config.limit_secret_references},
            "OriginPodNodeEnvironment": {"defaultNodeSelector": self.project_config.default_node_selector},
        }
        fed = {name: {k: v for k, v in config.items() if v} for name, config in configs.items()}
        # Here `false` is not the default, so it must stay.
        jenkins = {k: v for k, v in self.jenkins_pipeline_config.items() if v not in (None, "")}
        return fed | {"openshift.io/JenkinsBootstrapper": jenkins}
