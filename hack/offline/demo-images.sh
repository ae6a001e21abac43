#!/usr/bin/env bash
# Assembles the other images of the kind demo: a registry, BusyBox and Prometheus
# from Debian, and Pulsar from its own distribution. $1 is a folder with
# cert-manager's programs controller, webhook and cainjector.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/parts.sh"
cert_manager=${1:?Name a folder with the programs controller, webhook and cainjector of cert-manager.}

pulsar=3.3.6

version=$(go -C "$here/../../e2e" list -m -f '{{.Version}}' github.com/cert-manager/cert-manager)
for name in controller webhook cainjector; do
  program "offline.invalid/jetstack/cert-manager-$name:$version" "$cert_manager/$name" "USER 1000
ENTRYPOINT [\"$name\"]"
done

program offline/prometheus:v1 "$(realpath "$("$here/../prometheus.sh")/prometheus")" 'ENTRYPOINT ["prometheus"]'

debian offline/tools:v1 essential busybox-static,docker-registry
docker build --quiet --tag offline/busybox:v1 - <<'END'
FROM offline/tools:v1
RUN mkdir -p /out/bin && cp /bin/busybox /out/bin/ && chroot /out /bin/busybox --install -s /bin
FROM scratch
COPY --from=0 /out /
END
docker build --quiet --tag offline/registry:v1 - <<'END'
FROM offline/tools:v1
RUN echo '{version: 0.1, storage: {filesystem: {rootdirectory: /tmp}}, http: {addr: ":5000"}}' >/registry.yaml
ENTRYPOINT ["docker-registry", "serve", "/registry.yaml"]
END

debian offline/java:v1 minbase openjdk-17-jre-headless
archive=pulsar-server-distribution-$pulsar-bin.tar.gz
[ -f "$parts/pulsar/$archive" ] || mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:2.8:copy \
  "-DoutputDirectory=$parts/pulsar" "-Dartifact=org.apache.pulsar:pulsar-server-distribution:$pulsar:tar.gz:bin"
docker build --quiet --tag offline/pulsar:v1 --file - "$parts/pulsar" <<END
FROM offline/java:v1
ADD $archive /
RUN mv /apache-pulsar-$pulsar /pulsar
FROM offline/java:v1
COPY --from=0 --chown=10000:0 /pulsar /pulsar
WORKDIR /pulsar
USER 10000
END
