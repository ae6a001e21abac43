version: "2"

run:
  # Code behind a build tag is linted too: list each tag here.
  build-tags: [real, kind]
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
            - pkg: github.com/hubward/hubward/spoke
              desc: the hub and the spoke meet only in api/ and proto/
        spoke:
          files: ["${base-path}/spoke/**", "${base-path}/cmd/hubward-spoke/**", "${base-path}/cmd/hubward-node/**"]
          deny:
            - pkg: github.com/hubward/hubward/hub
              desc: the hub and the spoke meet only in api/ and proto/
        # The CLI and its dashboard are exempt: they place with the hub's own code.
        shared:
          files: ["${base-path}/api/**", "${base-path}/internal/**", "!${base-path}/internal/cli/**", "!${base-path}/internal/dashboard/**"]
          deny:
            - pkg: github.com/hubward/hubward/hub
              desc: both sides import this code, so it imports neither
            - pkg: github.com/hubward/hubward/spoke
              desc: both sides import this code, so it imports neither
        registry:
          files: ["${base-path}/spoke/registry/**", "${base-path}/spoke/agent/registry/**"]
          deny:
            - pkg: github.com/hubward/hubward/spoke/tuning
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/agent/tuning
              desc: one capability never imports another
        tuning:
          files: ["${base-path}/spoke/tuning/**", "${base-path}/spoke/agent/tuning/**"]
          deny:
            - pkg: github.com/hubward/hubward/spoke/registry
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/agent/registry
              desc: one capability never imports another
        function:
          files: ["${base-path}/spoke/function/**"]
          deny:
            - pkg: github.com/hubward/hubward/spoke/registry
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/tuning
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/discovery
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/recommend
              desc: one capability never imports another
        discovery:
          files: ["${base-path}/spoke/discovery/**"]
          deny:
            - pkg: github.com/hubward/hubward/spoke/registry
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/tuning
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/function
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/recommend
              desc: one capability never imports another
        recommend:
          files: ["${base-path}/spoke/recommend/**"]
          deny:
            - pkg: github.com/hubward/hubward/spoke/registry
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/tuning
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/function
              desc: one capability never imports another
            - pkg: github.com/hubward/hubward/spoke/discovery
              desc: one capability never imports another
        agent:
          files: ["${base-path}/spoke/agent/**", "${base-path}/cmd/hubward-node/**", "!$test"]
          deny:
            - pkg: sigs.k8s.io/controller-runtime$
              desc: the agent runs on every node and stays small
            - pkg: sigs.k8s.io/controller-runtime/pkg/manager
              desc: the agent runs on every node and stays small
            - pkg: sigs.k8s.io/controller-runtime/pkg/client
              desc: the agent runs on every node and stays small
            - pkg: sigs.k8s.io/multicluster-runtime
              desc: the agent runs on every node and stays small
            - pkg: google.golang.org/grpc
              desc: the agent runs on every node and stays small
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
