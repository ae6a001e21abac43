// Command hubward-hub runs on a hub cluster. The hub chart sets its flags.
package main

import (
	"context"
	"flag"
	"time"

	"github.com/hubward/hubward/hub"
	"github.com/hubward/hubward/internal/cleanup"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/gc"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
)

// gcPercent trades a little CPU for a third of the heap, which grows with the fleet.
const gcPercent = 30

func main() {
	gc.DefaultPercent(gcPercent)
	hook.Main(map[string]hook.Task{"test": hub.SelfTest, "cleanup": cleanup.Hub})

	var opts hub.Options
	flag.StringVar(&opts.GatewayAddress, "gateway-bind-address", ":8443", "Where spokes connect.")
	flag.StringVar(&opts.PeerAddress, "peer-bind-address", ":8444", "Where the other replicas connect, to reach a cluster whose tunnel ends here.")
	flag.StringVar(&opts.PodIP, "pod-ip", "", "The address at which they reach this pod.")
	flag.StringVar(&opts.AccessAddress, "access-bind-address", "", "Where the hub's API server connects, for its users to reach clusters. Empty means nowhere.")
	flag.StringVar(&opts.TLSDir, "tls-dir", "/etc/hubward/tls", "The folder with the gateway's tls.crt, tls.key and ca.crt.")
	flag.StringVar(&opts.PreviousTLSDir, "previous-tls-dir", "", "The same from the previous issuer, while the CA is being replaced.")
	flag.StringVar(&opts.RetainedTLSDir, "retained-tls-dir", "", "The folder with the Secret hubward-gateway-retained, which need not exist.")
	flag.StringVar(&opts.Issuer.Name, "issuer-name", "hubward-ca", "The cert-manager issuer that signs spokes' certificates.")
	flag.StringVar(&opts.Issuer.Kind, "issuer-kind", "Issuer", "That issuer's kind.")
	flag.StringVar(&opts.Issuer.Group, "issuer-group", "cert-manager.io", "That issuer's API group.")
	flag.DurationVar(&opts.CertificateDuration, "client-certificate-duration", 720*time.Hour, "How long a spoke's certificate lasts.")
	flag.IntVar(&opts.Brake.Percent, "brake-percent", rollout.DefaultBrake.Percent, "An edit that withdraws a policy from a greater share of its clusters may need a confirmation.")
	flag.IntVar(&opts.Brake.Clusters, "brake-clusters", rollout.DefaultBrake.Clusters, "It does if they are also more than this many.")
	flag.BoolVar(&opts.DefaultGrant, "default-grant", true, "Keep a ClusterGrant that gives the namespace default every cluster.")
	flag.Func("allowed-source-prefix", "An address under which namespaced policies may name charts and artifacts. It may be repeated.", func(prefix string) error {
		opts.AllowedSources = append(opts.AllowedSources, prefix)
		return nil
	})

	process.Main(names.Hub, names.HubNamespace, func(ctx context.Context, proc process.Options) error {
		return hub.Run(ctx, proc, opts)
	})
}
