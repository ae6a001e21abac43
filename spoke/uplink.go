package spoke

import (
	"context"
	"encoding/json"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/delivery"
	spokediscovery "github.com/hubward/hubward/spoke/discovery"
	"github.com/hubward/hubward/spoke/link"
	"github.com/hubward/hubward/spoke/nodes"
	"github.com/hubward/hubward/spoke/provider"
)

const versionTimeout = 5 * time.Second

// uplink runs what depends on a cluster's hub: delivery, the nodes that wait for
// it, the market, and the link itself.
type uplink struct {
	// processID is random.
	processID string

	nodeKinds []nodes.Capability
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
	if cl.Settings.Hub.Address == "" {
		log.FromContext(ctx).Info("No hub is set; this cluster stands alone")
		return nil
	}
	if err := store.WaitForInventory(ctx); err != nil {
		return err
	}
	(&link.Link{
		Name: cl.Settings.ClusterName,
		Hub:  cl.Settings.Hub,
		// Two Secrets for one cluster must look like clones, or they would take turns.
		ProcessID:         names.DigestOf(u.processID + cl.Source).String(),
		Store:             store,
		Market:            market,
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
	var info version.Info
	if body, err := api.RESTClient().Get().AbsPath("/version").DoRaw(ctx); err != nil || json.Unmarshal(body, &info) != nil {
		return ""
	}
	return info.GitVersion
}

// warn puts an event on the chart's ConfigMap, where the chart's notes say to
// look.
func warn(ctx context.Context, cl *provider.Cluster, message string) {
	// The recorder keeps only the first note of an action, so each cause needs one of
	// its own. Ports and times make no new cause.
	cause := names.DigestOf(strings.Join(strings.FieldsFunc(message, unicode.IsDigit), ""))
	configMap := &corev1.ConfigMap{}
	if cl.GetClient().Get(ctx, client.ObjectKey{Namespace: cl.Namespace, Name: names.SpokeConfigMap}, configMap) == nil {
		cl.GetEventRecorder(names.Spoke).Eventf(configMap, nil, corev1.EventTypeWarning, reasons.NotConnected, "Connect-"+cause.Short(),
			"%s", text.Line(message, wire.MaxMessageBytes))
	}
}
