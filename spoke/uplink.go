package spoke

import (
	"context"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/apiproxy"
	"github.com/hubward/hubward/spoke/bundle"
	"github.com/hubward/hubward/spoke/capacity"
	"github.com/hubward/hubward/spoke/delivery"
	spokediscovery "github.com/hubward/hubward/spoke/discovery"
	"github.com/hubward/hubward/spoke/link"
	"github.com/hubward/hubward/spoke/nodes"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/upgrade"
)

const versionTimeout = 5 * time.Second

// uplink runs what depends on a cluster's hub: delivery, the nodes that wait for
// it, the market, bundles' archives, and the link itself.
type uplink struct {
	// processID is random, and tells the hub this process from any other.
	processID string

	nodeKinds []nodes.Capability
	engine    *bundle.Engine
	upgrades  *upgrade.Upgrades
}

// start is a controller.StartFunc.
func (u uplink) start(ctx context.Context, cl *provider.Cluster) error {
	store, err := delivery.Start(ctx, cl)
	if err != nil {
		return err
	}
	if err := nodes.Start(ctx, cl, store, u.nodeKinds...); err != nil {
		return err
	}
	market, err := spokediscovery.Start(ctx, cl)
	if err != nil {
		return err
	}
	bundles, err := bundle.Start(ctx, cl, u.engine)
	if err != nil {
		return err
	}
	linkChanged, err := u.upgrades.Start(ctx, cl)
	if err != nil {
		return err
	}
	if cl.Settings.Hub.Address == "" {
		log.FromContext(ctx).Info("No hub is set; this cluster stands alone")
		return nil
	}
	if err := store.WaitForInventory(ctx); err != nil {
		return err
	}
	meter, err := capacity.Start(ctx, cl.GetCache())
	if err != nil {
		return err
	}
	requests, err := apiproxy.New(cl.GetConfig(), cl.GetClient(), cl.Settings)
	if err != nil {
		return err
	}
	(&link.Link{
		Name: cl.Settings.ClusterName,
		Hub:  cl.Settings.Hub,
		// Two Secrets for one cluster must look like clones, or they would take turns.
		ProcessID:         names.DigestOf(u.processID + cl.Source).String(),
		Store:             store,
		Market:            market,
		Meter:             meter,
		Welcomed:          bundles.Welcomed,
		Tunnel:            requests,
		Access:            cl.Settings.Access.Enabled,
		Changed:           linkChanged,
		Client:            cl.GetClient(),
		API:               cl.GetAPIReader(),
		Namespace:         cl.Namespace,
		Token:             func(ctx context.Context) string { return joinToken(ctx, cl) },
		KubernetesVersion: func(ctx context.Context) string { return kubernetesVersion(ctx, cl) },
		Warn:              func(message string) { warn(ctx, cl, message) },
	}).Run(ctx)
	return nil
}

func joinToken(ctx context.Context, cl *provider.Cluster) string {
	secret := &corev1.Secret{}
	if cl.Token != "" || cl.GetClient().Get(ctx, client.ObjectKey{Namespace: cl.Namespace, Name: cl.Settings.TokenSecret}, secret) != nil {
		return cl.Token
	}
	return strings.TrimSpace(string(secret.Data["token"]))
}

func kubernetesVersion(ctx context.Context, cl *provider.Cluster) string {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	api, err := discovery.NewDiscoveryClientForConfigAndClient(cl.GetConfig(), cl.GetHTTPClient())
	if err != nil {
		return ""
	}
	info, err := api.ServerVersionWithContext(ctx)
	if err != nil {
		return ""
	}
	return info.GitVersion
}

// warn tells the cluster's owner why the link is down.
func warn(ctx context.Context, cl *provider.Cluster, message string) {
	// The recorder keeps only the first note of an action, so each cause needs one of
	// its own. Ports and times make no new cause.
	cause := names.DigestOf(strings.Join(strings.FieldsFunc(message, unicode.IsDigit), ""))
	recordLinkEvent(ctx, cl, corev1.EventTypeWarning, reasons.NotConnected, "Connect-"+cause.Short(), text.Line(message, wire.MaxMessageBytes))
}

// recordLinkEvent puts an event on the chart's ConfigMap. The chart's notes tell
// whoever wonders why the cluster does not connect to look there.
func recordLinkEvent(ctx context.Context, cl *provider.Cluster, eventType, reason, action, message string) {
	configMap := &corev1.ConfigMap{}
	if cl.GetClient().Get(ctx, client.ObjectKey{Namespace: cl.Namespace, Name: names.SpokeConfigMap}, configMap) == nil {
		cl.GetEventRecorder(names.Spoke).Eventf(configMap, nil, eventType, reason, action, "%s", message)
	}
}
