#!/usr/bin/env bash
# Runs make inside the engine's namespaces, with the images that the scripts
# beside this one assembled: make.sh kind-demo
set -euo pipefail
cd "$(dirname "$0")/../.."

# Nothing can be fetched in there.
make kind-inputs BUILD_IMAGES=false IMAGE_TAG=offline
go -C e2e mod download

exec hack/offline/engine.sh run env \
  KIND_NODE_IMAGE=offline/node:v1 REGISTRY_IMAGE=offline/registry:v1 BUSYBOX_IMAGE=offline/busybox:v1 \
  PULSAR_IMAGE=offline/pulsar:v1 PROMETHEUS_IMAGE=offline/prometheus:v1 CERT_MANAGER_REGISTRY=offline.invalid \
  make BUILD_IMAGES=false IMAGE_TAG=offline "$@"
