"""ValidatingAdmissionWebhook under its old name. A webhook that names no `failurePolicy` fails open.

See [Other webhooks as steps](webhooks.md).
"""

from admission.kube.review import Phase
from admission.plugin import Plugin
from admission.plugins.outside_webhooks.config import Config
from admission.plugins.outside_webhooks.kubeconfig import read_hook_files
from admission.plugins.outside_webhooks.rules import compile_hooks
from admission.rule import FailurePolicy

PLUGIN = Plugin(
    name="GenericAdmissionWebhook",
    summary="Calls other validating webhooks, which fail open by default.",
    config=Config,
    targets=lambda _: (),
    builds={Phase.VALIDATE: lambda config: compile_hooks(config, Phase.VALIDATE, FailurePolicy.IGNORE)},
    read_files=read_hook_files,
)
