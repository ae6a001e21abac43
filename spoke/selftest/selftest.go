// Package selftest is the spoke chart's `helm test`.
package selftest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const scrapeTimeout = 5 * time.Second

// Run checks that this image understands the chart's settings, that a spoke is at
// work, and that it has a stream to its hub, if it has a hub.
func Run(ctx context.Context, env hook.Env) (string, error) {
	configMap := &corev1.ConfigMap{}
	if err := env.Client.Get(ctx, client.ObjectKey{Namespace: env.Namespace, Name: names.SpokeConfigMap}, configMap); err != nil {
		return "", fmt.Errorf("reading the chart's ConfigMap: %w", err)
	}
	chosen, err := settings.Parse(settings.Read(configMap))
	if err != nil {
		return "", fmt.Errorf("the chart's values do not fit this version of the spoke; see image.tag: %w", err)
	}
	leader, err := env.Leader(ctx, names.Spoke)
	switch {
	case err != nil:
		return "", err
	case chosen.Hub.Address == "":
		return leader + " is at work, and stands alone.", nil
	case chosen.Left:
		return "", fmt.Errorf("hub.address is set, but the cluster has left its hub; to join with a new token, run: kubectl --namespace %s annotate configmap %s %s-",
			env.Namespace, configMap.Name, spokev1.LeftAnnotation)
	}
	connected, err := isConnected(ctx, env.Service, chosen.ClusterName)
	if err != nil {
		return "", fmt.Errorf("reading the spoke's metrics: %w", err)
	}
	if !connected {
		return "", fmt.Errorf("the spoke has no stream to %s: %s", chosen.Hub.Address, lastWarning(ctx, env, configMap))
	}
	return fmt.Sprintf("%s is connected to %s as %s.", leader, chosen.Hub.Address, chosen.ClusterName), nil
}

// isConnected makes a new connection each time, since the Service may lead to a
// replica that stands by.
func isConnected(ctx context.Context, service, cluster string) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+service+"/metrics", nil)
	if err != nil {
		return false, err
	}
	direct := &http.Client{Timeout: scrapeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := direct.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.Contains(string(body), fmt.Sprintf("\nhubward_link_connected{cluster=%q} 1\n", cluster)), err
}

// lastWarning returns what the spoke last said of its link.
func lastWarning(ctx context.Context, env hook.Env, configMap *corev1.ConfigMap) string {
	var events corev1.EventList
	about := client.MatchingFields{"involvedObject.uid": string(configMap.UID), "type": corev1.EventTypeWarning}
	if env.Client.List(ctx, &events, client.InNamespace(env.Namespace), about) != nil || len(events.Items) == 0 {
		return fmt.Sprintf("see kubectl --namespace %s logs deployment/%s", env.Namespace, names.Spoke)
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
	return "its last warning was: " + text.Line(last.Message, wire.MaxMessageBytes)
}
