from tests.admission.plugins.hook_examples import VERDICTS

EXAMPLES = VERDICTS
