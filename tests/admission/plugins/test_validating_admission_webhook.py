from tests.plugins.hook_examples import VERDICTS

EXAMPLES = VERDICTS
