# Go and make are enough: each target fetches the tools that it needs into .tools/.

# The make of macOS has no .SHELLFLAGS.
SHELL := /usr/bin/env bash -euo pipefail
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/hubward/hubward/internal/names.version=$(VERSION)
# gRPC's trace pages would make the linker keep every exported method.
TAGS := grpcnotrace

# Images are named $(IMAGE_PREFIX)hubward-hub:$(IMAGE_TAG), and so on. The default
# tag changes with the source, so that no node takes an old image for a new one.
IMAGE_PREFIX ?=
IMAGE_TAG ?= $(shell hack/image-tag.sh)

# More flags for `docker build`, such as --platform linux/amd64,linux/arm64 --push.
IMAGE_FLAGS ?=
# With BUILD_IMAGES=false, kind takes Hubward's images as they are.
BUILD_IMAGES ?= true

# The specs of e2e/fleet and e2e/upgrade mostly wait, so they are shared out among this many labs.
FLEETS ?= 2

# The suites of test-operations: they wait for real timeouts, or need more programs than a control plane.
OPERATIONS := bundles faults life cli access backup monitoring install dashboard

SEED ?= 1
FAULTS ?= 200

# How long `make fuzz` runs each target, and a pattern for the names of those that it runs.
FUZZTIME ?= 5m
FUZZ ?= .

TOOLS := $(CURDIR)/.tools

# tool NAME,PACKAGE,VERSION sets $(NAME) to a program's path, and says how to
# build it. The path holds the version, so a new pin is a new build.
define tool
$1 := $(TOOLS)/$(notdir $2)-$3/$(notdir $2)
$$($1):
	GOBIN=$$(@D) go install $2@$3
endef

$(eval $(call tool,ACTIONLINT,github.com/rhysd/actionlint/cmd/actionlint,v1.7.12))
$(eval $(call tool,BUF,github.com/bufbuild/buf/cmd/buf,v1.75.0))
$(eval $(call tool,CONTROLLER_GEN,sigs.k8s.io/controller-tools/cmd/controller-gen,v0.23.0))
$(eval $(call tool,GOLANGCI_LINT,github.com/golangci/golangci-lint/v2/cmd/golangci-lint,v2.15.0))
$(eval $(call tool,HELM,helm.sh/helm/v4/cmd/helm,v4.3.2))
$(eval $(call tool,KIND,sigs.k8s.io/kind,v0.33.0))
$(eval $(call tool,PROTOC_GEN_GO,google.golang.org/protobuf/cmd/protoc-gen-go,v1.36.12))
$(eval $(call tool,PROTOC_GEN_GO_GRPC,google.golang.org/grpc/cmd/protoc-gen-go-grpc,v1.6.2))

GENERATORS := $(BUF) $(CONTROLLER_GEN) $(PROTOC_GEN_GO) $(PROTOC_GEN_GO_GRPC)
WITH_GENERATORS := PATH="$(subst $() ,:,$(dir $(GENERATORS))):$$PATH"

# Has the charts ask for IMAGE_TAG, and so the CLI, which embeds them.
USE_IMAGE_TAG = echo $(IMAGE_TAG) | tee charts/hub/image-tag >charts/spoke/image-tag; $(MAKE) build

WITH_IMAGES = IMAGE_PREFIX=$(IMAGE_PREFIX) IMAGE_TAG=$(IMAGE_TAG)

# Sets KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver and kubectl.
FIND_CONTROL_PLANE := KUBEBUILDER_ASSETS=$$(hack/control-plane.sh); export KUBEBUILDER_ASSETS

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-22s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the CLI, the hub, the spoke with its engine, and the node agent into bin/
	go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

.PHONY: dist
dist: ## Build the archives, charts and checksums of VERSION=v1.2.3 into dist/
	VERSION='$(VERSION)' IMAGE_PREFIX='$(IMAGE_PREFIX)' hack/dist.sh

.PHONY: demo
demo: build $(TOOLS)/demo ## Start a hub and three clusters on this machine, play a tour, and leave them running
	@$(FIND_CONTROL_PLANE); $(TOOLS)/demo up

.PHONY: demo-down
demo-down: ## Stop the demo's clusters
	@if [ -x $(TOOLS)/demo ]; then $(TOOLS)/demo down; \
	elif [ -d .demo ]; then go build -C e2e -o $(TOOLS)/demo ./cmd/demo && $(TOOLS)/demo down; \
	else echo 'No demo is running.'; fi

.PHONY: kind-demo
kind-demo: kind-inputs ## Make a hub and two kind clusters, play a tour with real pods, and leave them running
	@$(WITH_IMAGES) $(TOOLS)/kind-demo create tour

.PHONY: kind-e2e
kind-e2e: kind-inputs ## Make the same clusters, and test them. LABELS='!pulsar' leaves specs out
	@$(WITH_IMAGES) $(TOOLS)/kind-demo create
	$(WITH_IMAGES) go test -C e2e -tags kind -count 1 -timeout 90m ./kind/suite -v -ginkgo.v -ginkgo.timeout 85m -ginkgo.label-filter "$${LABELS:-}"

.PHONY: kind-down
kind-down: $(KIND) $(TOOLS)/kind-demo ## Remove the kind clusters and their mirror
	@PATH="$(dir $(KIND)):$$PATH" $(TOOLS)/kind-demo remove
	rm -rf .kind

.PHONY: kind-inputs
kind-inputs: $(if $(filter true,$(BUILD_IMAGES)),images,image-tag) $(HELM) $(KIND) $(TOOLS)/kind-demo
	@$(FIND_CONTROL_PLANE); mkdir -p .kind/bin; \
	ln -sf $(HELM) $(KIND) $(CURDIR)/bin/hubward "$$KUBEBUILDER_ASSETS/kubectl" .kind/bin/

# Go knows better than make whether these are current.
COMMANDS := $(addprefix $(TOOLS)/,bench chaos demo kind-demo)
.PHONY: $(COMMANDS)
$(COMMANDS):
	go build -C e2e -o $@ ./cmd/$(@F)

.PHONY: test
test: test-unit test-e2e ## Run test-unit and test-e2e

.PHONY: test-unit
test-unit: ## Test the product's packages, with the race detector
	$(FIND_CONTROL_PLANE); race=$$(hack/race-flag.sh); go test $$race ./...

.PHONY: test-e2e
test-e2e: build ## Test the charts and binaries on real API servers
	$(FIND_CONTROL_PLANE); cd e2e; \
	export HUBWARD_BIN=$(CURDIR)/bin; failed=0; \
	go test -p 1 -count 1 -timeout 20m $$(go list ./... | grep -Ev '/e2e/($(subst $() ,|,fleet real upgrade $(OPERATIONS)))(/|$$)') || failed=1; \
	go tool ginkgo --procs $(FLEETS) --timeout 25m ./fleet && exit $$failed

.PHONY: test-operations
test-operations: build ## Test bundles, installing, commands, faults, backups and the dashboard (needs docker-registry, HAProxy and Chromium)
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e -p $(FLEETS) -count 1 -timeout 20m $(OPERATIONS:%=./%/...)

.PHONY: test-upgrade
test-upgrade: build ## Upgrade a full fleet from the last release, hub first and spokes first (needs git's history)
	hack/last-release.sh
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go -C e2e tool ginkgo --procs $(FLEETS) --timeout 20m ./upgrade

.PHONY: chaos
chaos: build $(TOOLS)/chaos ## Run a lab fleet under FAULTS=200 random faults, chosen by SEED=1
	@$(FIND_CONTROL_PLANE); HUBWARD_BIN=$(CURDIR)/bin $(TOOLS)/chaos -seed $(SEED) -faults $(FAULTS) $(CHAOS_FLAGS)

.PHONY: fuzz
fuzz: ## Run each fuzz target in turn for FUZZTIME=5m. FUZZ=Archive picks targets by name
	@FUZZTIME='$(FUZZTIME)' FUZZ='$(FUZZ)' hack/fuzz.sh

.PHONY: test-real
test-real: build ## Test against real container runtimes, registries, TuneD and Pulsar (needs root)
	@[ "$$(id -u)" = 0 ] || { echo 'make test-real needs root, to make network and mount namespaces.' >&2; exit 1; }
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e -tags real -p 1 -count 1 -timeout 20m ./real/...

.PHONY: test-vm
test-vm: build ## Test tuning on a real kernel, GRUB and kubelet, in a QEMU guest (needs root, QEMU and mmdebstrap)
	@[ "$$(id -u)" = 0 ] || { echo 'make test-vm needs root, to build the guest and to make namespaces.' >&2; exit 1; }
	$(FIND_CONTROL_PLANE); root=$$(hack/vm-root.sh); \
	HUBWARD_VM_ROOT=$$root HUBWARD_BIN=$(CURDIR)/bin go test -C e2e -tags vm -count 1 -timeout 60m ./vm -v -ginkgo.v

BENCH = $(FIND_CONTROL_PLANE); HUBWARD_BIN=$(CURDIR)/bin $(TOOLS)/bench

.PHONY: bench
bench: build $(TOOLS)/bench $(HELM) ## Measure delivery to ten real API servers, against the floor
	@$(BENCH) -helm $(HELM) fleet

.PHONY: bench-scale
bench-scale: build $(TOOLS)/bench ## Measure a real hub with 1,000 simulated spokes
	@$(BENCH) scale

.PHONY: bench-all
bench-all: build $(TOOLS)/bench $(HELM) ## Run both and the growth runs, and rewrite the figures of docs/operating/performance.md
	@$(BENCH) -helm $(HELM) -record $(CURDIR) all

.PHONY: bench-dashboard
bench-dashboard: build ## Measure the dashboard in Chromium, on 1,000 simulated clusters
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e ./dashboard -run '^$$' -bench SimulatedFleet -benchtime 6x

.PHONY: bench-reaction
bench-reaction: build ## Measure how soon the fleet reacts to a change
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e ./bench -run '^$$' -bench Reaction -benchtime 20x

.PHONY: bench-market
bench-market: build ## Measure a query over 10,000 offers, and finding and buying in the lab
	go test ./hub/discovery -run '^$$' -bench Query
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e ./bench -run '^$$' -bench Market -benchtime 20x

.PHONY: bench-access
bench-access: build ## Measure a cluster's API through the hub, beside direct access
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e ./bench -run '^$$' -bench Access -benchtime 7x

.PHONY: bench-picking
bench-picking: build ## Measure picking among 1,000 clusters, a failover, and a tenant beside another's flood
	go test ./internal/fleet/pick -run '^$$' -bench Picking
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e ./bench -run '^$$' -bench 'Failover|Tenants' -benchtime 5x

.PHONY: bench-recommendations
bench-recommendations: build ## Measure a run of recommendations over 500 to 5,000 workloads
	$(FIND_CONTROL_PLANE); \
	HUBWARD_BIN=$(CURDIR)/bin go test -C e2e ./bench -run '^$$' -bench Recommendations -benchtime 1x -timeout 30m

.PHONY: backtest
backtest: build ## Score the Resource recommender on TRACE=file.csv.gz, through real Prometheus
	@[ -f "$${TRACE:-}" ] || { echo 'Name a trace that exists: make backtest TRACE=file.csv.gz' >&2; exit 1; }
	@$(FIND_CONTROL_PLANE); [[ $$TRACE = /* ]] || TRACE=$$PWD/$$TRACE; \
	HUBWARD_BIN=$(CURDIR)/bin go run -C e2e ./cmd/backtest "$$TRACE"

.PHONY: lint
lint: $(GOLANGCI_LINT) $(BUF) $(HELM) $(ACTIONLINT) ## Lint the Go code, the wire contract, the charts and the workflows
	go vet -tags real ./...
	go vet -C e2e -tags real,kind,vm ./...
	$(GOLANGCI_LINT) run
	cd e2e && $(GOLANGCI_LINT) run
	$(BUF) lint
	$(HELM) lint --strict charts/hub charts/spoke
	$(ACTIONLINT)

.PHONY: generate
generate: $(GENERATORS) ## Generate deep copies, the wire contract's code, and the charts' CRDs and roles
	@$(WITH_GENERATORS) hack/generate.sh

.PHONY: check-generated
check-generated: $(GENERATORS) ## Fail if a generated file, go.mod or go.sum is stale
	@$(WITH_GENERATORS) hack/check-generated.sh
	go mod tidy -diff
	go -C e2e mod tidy -diff

.PHONY: images
images: ## Build the three container images with Docker, and have the charts and the CLI ask for them
	@docker version >/dev/null || { echo 'This needs a running Docker. make demo needs none.' >&2; exit 1; }
	@docker buildx version >/dev/null || { echo 'This needs the buildx plugin of Docker.' >&2; exit 1; }
	for target in hub spoke node; do \
		docker build --target $$target $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) \
			$(foreach base,GO_IMAGE DEBIAN_IMAGE,$(if $($(base)),--build-arg $(base)=$($(base)))) \
			--tag $(IMAGE_PREFIX)hubward-$$target:$(IMAGE_TAG) .; \
	done
	$(USE_IMAGE_TAG)
	@printf 'Built %s\n' $(foreach target,hub spoke node,$(IMAGE_PREFIX)hubward-$(target):$(IMAGE_TAG))

# For images that were built elsewhere.
.PHONY: image-tag
image-tag:
	$(USE_IMAGE_TAG)
