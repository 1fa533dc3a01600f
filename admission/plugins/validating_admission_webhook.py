"""Calls other validating webhooks, all at once. Unlike the apiserver, it reports every denial.

The config is a ValidatingWebhookConfiguration, or a list of them, and each webhook's own rules say what it
matches. See [Other webhooks as steps](webhooks.md).
"""

from admission.kube.review import Phase
from admission.plugin import Plugin
from admission.plugins.outside_webhooks.config import Config
from admission.plugins.outside_webhooks.kubeconfig import read_hook_files
from admission.plugins.outside_webhooks.rules import compile_hooks
from admission.rule import FailurePolicy

PLUGIN = Plugin(
    name="ValidatingAdmissionWebhook",
    summary="Calls other validating webhooks, in parallel.",
    config=Config,
    targets=lambda _: (),
    builds={Phase.VALIDATE: lambda config: compile_hooks(config, Phase.VALIDATE, FailurePolicy.FAIL)},
    read_files=read_hook_files,
)
