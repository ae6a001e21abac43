package kind

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// helmFlags suit a machine that is busy with five nodes.
const helmFlags = "--create-namespace --hide-notes --wait --timeout 10m"

// certManagerRelease takes the chart from the Go module, which pins its version
// and needs no registry.
func (f *Fleet) certManagerRelease() string {
	const module = "github.com/cert-manager/cert-manager"
	f.Quietly("go -C e2e mod download " + module)
	version, dir, _ := strings.Cut(f.Quietly("go -C e2e list -m -f '{{.Version}} {{.Dir}}' "+module), " ")
	values := []string{
		"crds.enabled=true,startupapicheck.enabled=false",
		fmt.Sprintf("image.tag=%s,webhook.image.tag=%[1]s,cainjector.image.tag=%[1]s", version),
	}
	if registry := f.images.CertManagerRegistry; registry != "" {
		values = append(values, "imageRegistry="+registry)
	}
	return "cert-manager " + quote(dir+"/deploy/charts/cert-manager") + " -n cert-manager" + set(values...)
}

// admins is the group of the user in a kind cluster's kubeconfig.
const admins = "kubeadm:cluster-admins"

func (f *Fleet) installHub() {
	f.Chapter("Install cert-manager and the hub")
	f.Run("helm install " + f.certManagerRelease() + " \\\n    " + helmFlags)
	// The webhook's pod is ready before the API server trusts it.
	f.AwaitOutput("kubectl create --dry-run=server -f "+Manifests+"issuer.yaml", "created")

	f.Run("helm install hubward-hub charts/hub -n hubward-system " + helmFlags + set(
		f.imageValues("image", "hub"),
		"gateway.service.type=NodePort,gateway.service.nodePort=30443",
		"gateway.externalNames={"+Hub.Node("control-plane")+"}",
		"access.enabled=true",
	))
	f.Run("kubectl get pods -n hubward-system")
}

func (f *Fleet) join() {
	f.Chapter("Join the clusters")
	f.Say("A token lets one cluster in, once. The spoke dials the hub, and gets a certificate.")
	var token struct{ Token, Address, CAPin string }
	printed := f.Run("hubward token create edge-1 --label region=eu -o json")
	f.Do(func(context.Context) error { return json.Unmarshal([]byte(printed), &token) })
	// Its buyer is you, on this machine, so it gives the address that you use.
	api := f.Quietly("kubectl config view --minify --context edge-1 -o jsonpath={.clusters[0].cluster.server}")
	f.Run("helm install hubward-spoke charts/spoke -n hubward-spoke --kube-context edge-1 " + helmFlags + f.SpokeImages() + set(
		"clusterName=edge-1,token="+token.Token,
		"hub.address="+token.Address+",hub.caPin="+token.CAPin,
		"discovery.apiAddress="+api,
		"bundles.clusterRole=cluster-admin,bundles.namespaces[0]=*",
		"access.enabled=true,access.bindings[0].group="+admins+",access.bindings[0].clusterRole=cluster-admin",
		"prometheus.address=http://prometheus.demo-monitoring:9090",
	))

	f.Say("\n`hubward join` does both steps.")
	f.Run(f.JoinEdge2())
	f.Run("kubectl wait spokes --all --for condition=Connected --timeout 5m")
	f.Run("kubectl get spokes --show-labels")
}

// JoinEdge2 returns the command that joins edge-2.
func (f *Fleet) JoinEdge2() string {
	return "hubward join edge-2 --hub-context hub --context edge-2 --label region=us --bundles-cluster-role cluster-admin --bundles-namespaces '*'" +
		" --access-group " + admins + "=cluster-admin --set upgrades.enabled=true" + f.SpokeImages()
}

// SpokeImages returns the flags that name the spoke chart's images.
func (f *Fleet) SpokeImages() string {
	return set(f.imageValues("image", "spoke"), f.imageValues("nodeAgent.image", "node"))
}

// imageValues leaves the tag to the charts, since a spoke whose values pin it refuses upgrades.
func (f *Fleet) imageValues(key, program string) string {
	return fmt.Sprintf("%s.repository=%shubward-%s", key, f.images.Prefix, program)
}

// set returns Helm's flags for the values, a line each.
func set(values ...string) (flags string) {
	for _, value := range values {
		flags += " \\\n    --set " + quote(value)
	}
	return flags
}
