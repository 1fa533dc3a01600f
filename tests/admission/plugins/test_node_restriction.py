from admission.engine.reply import response
from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.node_restriction import EXAMPLES


def test_wording():
    assert messages(EXAMPLES["token for nothing"].mutated("NodeRestriction")) == [
        "spec.audiences: no volume of the pod needs a token for the audience 'vault'; project one, or grant the node the verb request-serviceaccounts-token-audience"
    ]
    assert response(EXAMPLES["evict a missing pod"].mutated("NodeRestriction"))["status"]["code"] == 404
