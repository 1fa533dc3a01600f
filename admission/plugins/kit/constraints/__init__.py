"""What SecurityContextConstraints and PodSecurityPolicies share: both become `Terms` that a pod must meet."""
