from django.apps import AppConfig


class ClusterPoliciesConfig(AppConfig):
    name = "portal.cluster_policies"
    label = "following"  # its tables and migrations are stored under this name
