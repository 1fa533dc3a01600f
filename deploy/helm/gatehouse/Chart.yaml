apiVersion: v2
name: gatehouse
description: A Kubernetes admission controller with ordered policies, a decision log and a portal
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
