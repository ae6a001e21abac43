name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    container:
      # .ci/run needs Debian and root. Its real container runtimes make namespaces
      # and mounts, which need the privilege, and a /tmp that is no overlay.
      image: golang:1.26.8-bookworm
      options: --privileged --init --volume /tmp
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # make test-upgrade builds the last release from the history.
          fetch-depth: 0
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |
            .tools
            /go/pkg/mod
            ~/.cache/go-build
          key: test-${{ hashFiles('go.sum', 'e2e/go.sum', 'Makefile', 'hack/*.sh') }}
      - name: Fetch kube-controller-manager, which setup-envtest lacks
        run: |
          url=https://dl.k8s.io/release/v$(sed -n 's/^kubernetes=//p' hack/control-plane.sh)/bin/linux/amd64/kube-controller-manager
          program=/usr/local/bin/kube-controller-manager
          curl --fail --silent --show-error --location --retry 3 --output "$program" "$url"
          echo "$(curl --fail --silent --show-error --location --retry 3 "$url.sha256")  $program" | sha256sum --check
          chmod +x "$program"
      - name: Let git read a checkout that is another user's
        run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
