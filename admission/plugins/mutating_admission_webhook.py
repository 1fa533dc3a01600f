"""Calls other mutating webhooks, one after another, each on the last one's output.

The config is a MutatingWebhookConfiguration, or a list of them, and each webhook's own rules say what it
matches. See [Other webhooks as steps](webhooks.md).
"""

from admission.kube.review import Phase
from admission.plugin import Plugin
from admission.plugins.outside_webhooks.config import Config
from admission.plugins.outside_webhooks.kubeconfig import read_hook_files
from admission.plugins.outside_webhooks.rules import compile_hooks
from admission.rule import FailurePolicy

PLUGIN = Plugin(
    name="MutatingAdmissionWebhook",
    summary="Calls other mutating webhooks, in order.",
    config=Config,
    targets=lambda _: (),
    builds={Phase.MUTATE: lambda config: compile_hooks(config, Phase.MUTATE, FailurePolicy.FAIL)},
    read_files=read_hook_files,
)
