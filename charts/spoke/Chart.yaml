apiVersion: v2
name: hubward-spoke
description: The Hubward spoke, which configures one cluster and its nodes, from a hub's policies or on its own.
type: application
version: 0.1.0
appVersion: v0.2.0-dev
kubeVersion: ">=1.30.0-0"
annotations:
  licenses: Apache-2.0
