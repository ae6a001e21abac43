# One target an image: hub, spoke and node. `make images` builds all three.

ARG GO_IMAGE=golang:1.26.8-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags grpcnotrace \
    -ldflags "-s -w -X github.com/hubward/hubward/internal/names.version=$VERSION" \
    -o /out/ ./cmd/hubward-hub ./cmd/hubward-spoke ./cmd/hubward-engine ./cmd/hubward-node

FROM scratch AS controller
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# By number, so that the kubelet can tell that it is not root.
USER 65532:65532

FROM controller AS hub
COPY --from=build /out/hubward-hub /
ENTRYPOINT ["/hubward-hub"]

FROM controller AS spoke
COPY --from=build /out/hubward-spoke /out/hubward-engine /
ENTRYPOINT ["/hubward-spoke"]

# The agent hands TuneD the profiles that its own engine cannot apply, and reads
# the stock profiles that others include. It uses the Python classes of this
# release's TuneD. The other packages are what TuneD's plugins call.
FROM $DEBIAN_IMAGE AS node
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
       ca-certificates hdparm iproute2 kmod linux-perf procps systemd tuned \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/hubward-node /
ENTRYPOINT ["/hubward-node"]
