"""Calls other validating webhooks, all at once. Unlike the apiserver, it reports every denial.

The config is a ValidatingWebhookConfiguration, or a list of them, and each webhook's own rules say what it
matches. See [Other webhooks as steps](webhooks.md).
"""

from admission.hooks.config import Config
from admission.hooks.kubeconfig import read_hook_files
from admission.hooks.rules import compile_hooks
from admission.plugin import Plugin
from admission.review import Phase
from admission.rule import FailurePolicy

PLUGIN = Plugin(
    name="ValidatingAdmissionWebhook",
    summary="Calls other validating webhooks, in parallel.",
    config=Config,
    targets=lambda _: (),
    builds={Phase.VALIDATE: lambda config: compile_hooks(config, Phase.VALIDATE, FailurePolicy.FAIL)},
    read_files=read_hook_files,
)
