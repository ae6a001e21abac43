apiVersion: v2
name: hubward-hub
description: The Hubward hub, which places policies on a fleet of clusters and collects their status.
type: application
version: 0.1.0
appVersion: v0.2.0-dev
kubeVersion: ">=1.30.0-0"
annotations:
  licenses: Apache-2.0
