from tests.admission.plugins.tables.origin_namespace_lifecycle import EXAMPLES


def test_no_finalizer_is_added():
    assert EXAMPLES["the namespace exists"].validated("OriginNamespaceLifecycle").effects == []
