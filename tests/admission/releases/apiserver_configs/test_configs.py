"""An OpenShift master config or an AdmissionConfiguration, read as a chain."""

import pytest

from admission.base.errors import Invalid
from admission.documents.yaml import dump_value
from admission.releases.apiserver_configs.presets import OFF_BY_DEFAULT, PRESETS
from admission.releases.gathering import gather_policies
from admission.releases.linking import compile_release

DISABLED = {"configuration": {"apiVersion": "v1", "kind": "DefaultAdmissionConfig", "disable": True}}
ENABLED = {"configuration": {"apiVersion": "v1", "kind": "DefaultAdmissionConfig"}}
SELECTOR = {"podNodeSelectorPluginConfig": {"clusterDefaultNodeSelector": "tier=web"}}
OTHER_SELECTOR = {"podNodeSelectorPluginConfig": {"clusterDefaultNodeSelector": "tier=db"}}


def master(order=(), configs=None, file=None, **rest):
    admission = {"pluginOrderOverride": list(order) or None, "pluginConfig": configs}
    arguments = {"admission-control-config-file": [file, "unread.yaml"]} if file else None
    body = {"admissionConfig": admission, "kubernetesMasterConfig": {"apiServerArguments": arguments}}
    return {"apiVersion": "v1", "kind": "MasterConfig", "servingInfo": {}, **body, **rest}


def configuration(*plugins):
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": list(plugins),
    }


@pytest.fixture
def gather(tmp_path):
    def run(main, **others):
        for name, body in {"main": main, **others}.items():
            path = tmp_path / f"{name.replace('__', '/')}.yaml"
            path.parent.mkdir(exist_ok=True)
            path.write_text(dump_value(body))
        return gather_policies([tmp_path])

    return run


def steps(gathered):
    """Each step's config by name, with None for one that is off."""
    assert gathered.errors == []
    compile_release(gathered.documents)
    (chain,) = gathered.documents
    return {s["plugin"]: None if "mode" in s else s.get("config", {}) for s in chain.body["spec"]["steps"]}


def test_a_plain_master_config_is_the_combined_chain_with_its_defaults(gather):
    gathered = gather(master())
    found = steps(gathered)
    assert list(found) == list(PRESETS["combined"])
    assert {name for name, config in found.items() if config is None} == OFF_BY_DEFAULT
    assert "the apiserver runs these too, unless told not to: NamespaceLifecycle, " in gathered.warnings[0]


def test_the_override_follows_the_alias_and_keeps_the_last_of_two(gather):
    order = ["LimitRanger", "openshift.io/OriginResourceQuota", "AlwaysDeny", "LimitRanger", "ResourceQuota"]
    found = steps(gather(master(order)))
    assert list(found.items()) == [("AlwaysDeny", None), ("LimitRanger", {}), ("ResourceQuota", {})]


def test_the_alias_does_not_rename_a_config(gather):
    alias = "openshift.io/OriginResourceQuota"
    gathered = gather(master([alias], {alias: DISABLED}))
    assert steps(gathered) == {"ResourceQuota": {}}
    assert f"the config for {alias!r} is ignored" in gathered.warnings[0]


SWITCHES = {  # name: (plugin, its entry, the step's config)
    "disabled": ("LimitRanger", DISABLED, None),
    "enabled": ("AlwaysPullImages", ENABLED, {}),
    "not disabled": (
        "AlwaysPullImages",
        {"configuration": DISABLED["configuration"] | {"disable": False}},
        {},
    ),
    "in neither set": ("DenyIngresses", None, {}),
    **{
        f"{name} needs a real config": (name, ENABLED, None)
        for name in (
            "ProjectRequestLimit",
            "RunOnceDuration",
            "PodNodeConstraints",
            "ClusterResourceOverride",
        )
    },
    "built by hand upstream": ("ServiceAccount", DISABLED, None),
    "a webhook plugin with no credentials": (
        "MutatingAdmissionWebhook",
        {"configuration": {"kind": "WebhookAdmission", "kubeConfigFile": "/dev/null"}},
        {"kind": "WebhookAdmission"},
    ),
    "inline": ("PodNodeSelector", {"configuration": SELECTOR}, SELECTOR),
    "in a file": ("PodNodeSelector", {"location": "sub/selector.yaml"}, OTHER_SELECTOR),
    "inline wins": (
        "PodNodeSelector",
        {"location": "sub/selector.yaml", "configuration": SELECTOR},
        SELECTOR,
    ),
}


@pytest.mark.parametrize("plugin, entry, config", SWITCHES.values(), ids=list(SWITCHES))
def test_a_plugins_config_switches_it(gather, plugin, entry, config):
    assert steps(gather(master([plugin], {plugin: entry}), sub__selector=OTHER_SELECTOR)) == {plugin: config}


@pytest.mark.parametrize(
    "ingress, allowed", [("172.29.0.0/16", True), ("0.0.0.0/32", False), ("none", False)]
)
def test_the_rest_of_the_master_config_feeds_three_plugins(gather, ingress, allowed):
    network = {
        "externalIPNetworkCIDRs": ["192.0.2.0/24", "!192.0.2.1/32"],
        "ingressIPNetworkCIDR": ingress,
        "serviceNetworkCIDR": "172.30.0.0/16",
        "clusterNetworks": [{"cidr": "10.128.0.0/14", "hostSubnetLength": 9}],
    }
    found = steps(gather(master(networkConfig=network, serviceAccountConfig={"limitSecretReferences": True})))
    assert found["ExternalIPRanger"].pop("allowIngressIP", False) is allowed
    assert found["ExternalIPRanger"] == {"externalIPNetworkCIDRs": ["192.0.2.0/24", "!192.0.2.1/32"]}
    assert found["openshift.io/RestrictedEndpointsAdmission"] == {
        "restrictedCIDRs": ["172.30.0.0/16", "10.128.0.0/14"]
    }
    assert found["ServiceAccount"] == {"limitSecretReferences": True}


def test_the_older_place_for_plugin_configs_is_not_passed_over_in_silence(gather):
    older = {"admissionConfig": {"pluginConfig": {"AlwaysPullImages": ENABLED}}}
    (error,) = gather(master(kubernetesMasterConfig=older)).errors
    assert "move its entries to the top-level admissionConfig" in str(error)
    assert steps(gather(master(kubernetesMasterConfig={"admissionConfig": {"pluginConfig": None}})))


def test_it_feeds_the_default_node_selector_and_jenkins(gather):
    project = {"defaultNodeSelector": "zone=a", "projectRequestMessage": ""}
    jenkins = {"autoProvisionEnabled": False, "parameters": None, "templateName": ""}
    found = steps(gather(master(projectConfig=project, jenkinsPipelineConfig=jenkins)))
    assert found["OriginPodNodeEnvironment"] == {"defaultNodeSelector": "zone=a"}
    assert found["openshift.io/JenkinsBootstrapper"] == {"autoProvisionEnabled": False}


def test_the_config_file_replaces_plugin_config(gather):
    file = configuration(
        {"name": "PodNodeSelector", "path": "selector.yaml"},
        {"name": "PodNodeSelector", "configuration": OTHER_SELECTOR},
        {"name": "AlwaysDeny", **ENABLED},
    )
    main = master(["LimitRanger", "PodNodeSelector"], {"LimitRanger": DISABLED}, "sub/admission.yaml")
    gathered = gather(main, sub__admission=file, sub__selector=SELECTOR)
    assert steps(gathered) == {"LimitRanger": {}, "PodNodeSelector": SELECTOR}
    assert "the config for 'AlwaysDeny' is ignored" in gathered.warnings[0]
    assert "pluginConfig is ignored" in gathered.warnings[1]


@pytest.mark.parametrize("version", ["apiserver.config.k8s.io/v1", "apiserver.k8s.io/v1alpha1"])
def test_inline_beats_path(gather, version):
    file = configuration({"name": "PodNodeSelector", "path": "gone.yaml", "configuration": SELECTOR})
    assert steps(gather(file | {"apiVersion": version})) == {"PodNodeSelector": SELECTOR}


def test_any_other_file_with_no_kind_is_refused(gather):
    (error,) = gather(master(file="old.yaml"), old={"limits": []}).errors
    assert "the file is no AdmissionConfiguration" in str(error)


def test_a_config_file_with_no_kind_feeds_the_plugin_that_it_names(gather):
    gathered = gather(master(["PodNodeSelector"], file="old.yaml"), old=SELECTOR)
    assert steps(gathered) == {"PodNodeSelector": SELECTOR}


def test_an_admission_configuration_alone_runs_only_what_it_names(gather):
    security = {"kind": "PodSecurityConfiguration", "defaults": {"enforce": "baseline"}}
    gathered = gather(
        configuration(
            {"name": "ResourceQuota"},
            {"name": "PodSecurity", "configuration": security},
            {"name": "PodNodeSelectr", "configuration": SELECTOR},
            {"name": "AlwaysPullImages", **ENABLED},
        )
    )
    assert list(steps(gathered).items()) == [
        ("AlwaysPullImages", {}),
        ("PodSecurity", security),
        ("ResourceQuota", {}),
    ]
    assert gathered.warnings[0].endswith("did you mean 'PodNodeSelector'?")


MISTAKES = {  # name: (the main file, what the error says)
    "unknown name": (master(["LimitRange"]), "main.yaml:6, MasterConfig, admissionConfig.pluginOrderOverride[0]: there is no plugin 'LimitRange'; did you mean 'LimitRanger'?"),
    "bad config": (configuration({"name": "PodSecurity", "configuration": {"default": {}}}), "main.yaml:6, default: there is no field 'default'; did you mean 'defaults'?"),
    "missing file": (configuration({"name": "PodSecurity", "path": "gone.yaml"}), "main.yaml:5, AdmissionConfiguration, plugins[0].path: there is no file "),
    "another kind of file": (master(file="main.yaml"), "the file is no AdmissionConfiguration"),
}  # fmt: skip


@pytest.mark.parametrize("main, message", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(gather, main, message):
    gathered = gather(main)
    assert gathered.documents == []
    assert message in str(gathered.errors[0])


def test_an_override_may_not_put_a_step_after_quota(gather):
    with pytest.raises(Invalid, match="the step comes after ResourceQuota"):
        steps(gather(master(["ResourceQuota", "LimitRanger"])))
