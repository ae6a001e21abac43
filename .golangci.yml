version: "2"

run:
  # Code behind a build tag is linted too: list each tag here.
  build-tags: [real, kind, vm]
  relative-path-mode: cfg
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupword
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - godox
    - ginkgolinter
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nakedret
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        hub:
          files: ["${base-path}/hub/**", "${base-path}/cmd/hubward-hub/**"]
          deny:
            - {pkg: github.com/hubward/hubward/spoke, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/node, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/cli, desc: "programs share only api/, proto/ and internal/"}
        spoke:
          files: ["${base-path}/spoke/**", "${base-path}/cmd/hubward-spoke/**", "${base-path}/cmd/hubward-engine/**"]
          deny:
            - {pkg: github.com/hubward/hubward/hub, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/node, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/cli, desc: "programs share only api/, proto/ and internal/"}
        node:
          files: ["${base-path}/node/**", "${base-path}/cmd/hubward-node/**"]
          deny:
            - {pkg: github.com/hubward/hubward/hub, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/spoke, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/cli, desc: "programs share only api/, proto/ and internal/"}
        cli:
          files: ["${base-path}/cli/**", "${base-path}/cmd/hubward/**"]
          deny:
            - {pkg: github.com/hubward/hubward/hub, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/spoke, desc: "programs share only api/, proto/ and internal/"}
            - {pkg: github.com/hubward/hubward/node, desc: "programs share only api/, proto/ and internal/"}
        shared:
          files: ["${base-path}/api/**", "${base-path}/charts/**", "${base-path}/internal/**", "${base-path}/proto/**"]
          deny:
            - {pkg: github.com/hubward/hubward/hub, desc: "what programs share imports none of them"}
            - {pkg: github.com/hubward/hubward/spoke, desc: "what programs share imports none of them"}
            - {pkg: github.com/hubward/hubward/node, desc: "what programs share imports none of them"}
            - {pkg: github.com/hubward/hubward/cli, desc: "what programs share imports none of them"}
        # The packages under spoke/ import only these shared ones. A capability that has
        # packages of its own is left out here, and has a rule below.
        capability:
          files: ["${base-path}/spoke/*/**", "!$test", "!${base-path}/spoke/bundle/**", "!${base-path}/spoke/discovery/**", "!${base-path}/spoke/function/**", "!${base-path}/spoke/recommend/**", "!${base-path}/spoke/upgrade/**"]
          list-mode: lax
          allow:
            - github.com/hubward/hubward/spoke/nodes
            - github.com/hubward/hubward/spoke/controller
            - github.com/hubward/hubward/spoke/failures
            - github.com/hubward/hubward/spoke/lent
            - github.com/hubward/hubward/spoke/provider
            - github.com/hubward/hubward/spoke/slim
          deny: &capabilities
            - {pkg: github.com/hubward/hubward/spoke/, desc: "one capability never imports another"}
        bundle:
          files: ["${base-path}/spoke/bundle/**"]
          list-mode: lax
          allow:
            - github.com/hubward/hubward/spoke/bundle
            - github.com/hubward/hubward/spoke/controller
            - github.com/hubward/hubward/spoke/failures
            - github.com/hubward/hubward/spoke/lent
            - github.com/hubward/hubward/spoke/podhealth
            - github.com/hubward/hubward/spoke/provider
          deny: *capabilities
        small-spoke:
          files: ["${base-path}/spoke/**", "${base-path}/cmd/hubward-spoke/**", "!${base-path}/spoke/bundle/*/**"]
          deny:
            - {pkg: github.com/hubward/hubward/spoke/bundle/, desc: "only the engine's process pays for Helm and Kustomize"}
            - {pkg: github.com/hubward/hubward/internal/bundle, desc: "only the engine's process pays for Helm and Kustomize"}
            - {pkg: github.com/hubward/hubward/spoke/upgrade/job, desc: "only the engine's process pays for Helm and Kustomize"}
        discovery:
          files: ["${base-path}/spoke/discovery/**"]
          list-mode: lax
          allow:
            - github.com/hubward/hubward/spoke/discovery
            - github.com/hubward/hubward/spoke/controller
            - github.com/hubward/hubward/spoke/failures
            - github.com/hubward/hubward/spoke/lent
            - github.com/hubward/hubward/spoke/provider
            - github.com/hubward/hubward/spoke/slim
          deny: *capabilities
        function:
          files: ["${base-path}/spoke/function/**"]
          list-mode: lax
          allow:
            - github.com/hubward/hubward/spoke/function
            - github.com/hubward/hubward/spoke/controller
            - github.com/hubward/hubward/spoke/failures
            - github.com/hubward/hubward/spoke/lent
            - github.com/hubward/hubward/spoke/podhealth
            - github.com/hubward/hubward/spoke/provider
            - github.com/hubward/hubward/spoke/slim
          deny: *capabilities
        recommend:
          files: ["${base-path}/spoke/recommend/**"]
          list-mode: lax
          allow:
            - github.com/hubward/hubward/spoke/recommend
            - github.com/hubward/hubward/spoke/controller
            - github.com/hubward/hubward/spoke/failures
            - github.com/hubward/hubward/spoke/lent
            - github.com/hubward/hubward/spoke/provider
            - github.com/hubward/hubward/spoke/slim
          deny: *capabilities
        upgrade:
          files: ["${base-path}/spoke/upgrade/**"]
          list-mode: lax
          allow:
            - github.com/hubward/hubward/spoke/upgrade
            - github.com/hubward/hubward/spoke/controller
            - github.com/hubward/hubward/spoke/provider
          deny: *capabilities
        node-registry:
          files: ["${base-path}/node/registry/**"]
          deny:
            - {pkg: github.com/hubward/hubward/node/tuning, desc: "one capability never imports another"}
        node-tuning:
          files: ["${base-path}/node/tuning/**"]
          deny:
            - {pkg: github.com/hubward/hubward/node/registry, desc: "one capability never imports another"}
        small-agent:
          files: ["${base-path}/node/**", "${base-path}/cmd/hubward-node/**", "!$test"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime$, desc: "the agent runs on every node and stays small"}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/manager, desc: "the agent runs on every node and stays small"}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: "the agent runs on every node and stays small"}
            - {pkg: sigs.k8s.io/multicluster-runtime, desc: "the agent runs on every node and stays small"}
            - {pkg: google.golang.org/grpc, desc: "the agent runs on every node and stays small"}
    ginkgolinter:
      forbid-focus-container: true
    gocyclo:
      min-complexity: 20
    misspell:
      # The Node Tuning Operator.
      ignore-rules: [nto]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowed-packages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct, github.com/hubward/hubward/e2e/spec]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct, github.com/hubward/hubward/e2e/spec]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A Ginkgo container holds many specs, so its branches add up.
      - path: _test\.go
        linters: [gocyclo, dupword]

formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      sections: [standard, default, prefix(github.com/hubward/hubward)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
