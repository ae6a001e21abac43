// Package join holds the commands that admit a cluster to a hub or cut it off: join,
// token and revoke. A join works from what the hub and the cluster both hold, so
// running it again finishes an earlier try, or changes nothing.
package join

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

// tokenLabel has a cluster's name, on the JoinTokens that were made for its join.
const tokenLabel = "hubward.dev/join"

const cleanupTimeout = 10 * time.Second

// request is one cluster's join: its flags, and what has been read for them.
type request struct {
	options

	Hub fleet.Hub

	// Name and Namespace default to those that the cluster has. One that has no
	// name takes DefaultName.
	Name, DefaultName, Namespace string

	Labels map[string]string
	Chart  *chart.Chart
	Values chartValues

	// Progress is called for each step. Its text may quote a cluster.
	Progress func(string)
}

// result is what `hubward join` prints.
type result struct {
	Name      string `json:"name"`
	Address   string `json:"address"`
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Connected bool   `json:"connected"`
}

// run joins the cluster.
func run(ctx context.Context, r request) (result, error) {
	s, err := r.readState(ctx)
	if err != nil {
		return result{}, err
	}
	gateway := s.settings.Hub
	if !s.connected() || r.token.address != "" {
		if gateway, err = awaitGateway(ctx, r.Hub, r.Hub.Namespace, r.token.address); err != nil {
			hub, _ := r.Hub.Liveness.Check(ctx) // A hub that has stopped may be the cause.
			return result{}, errors.Join(hub.Err(), command.ReplaceFlag(err, "--namespace", "--"+command.HubNamespaceFlag))
		}
	}
	if err := r.check(s, gateway); err != nil {
		return result{}, err
	}
	if was := s.settings.Hub.Address; was != "" && was != gateway.Address && r.token.address == "" {
		r.Progress(fmt.Sprintf("Moving from %s to the hub's own address, %s; to keep the former, pass it as --address", was, gateway.Address))
	}
	outdated, err := r.outdatedBy(ctx, s, func() error { return r.install(ctx, s, gateway) })
	if err != nil {
		return result{}, err
	}
	if err := r.label(ctx, s); err != nil {
		return result{}, err
	}
	r.adviseOnContainerd(ctx, s)
	result := result{Name: s.name, Address: gateway.Address, Release: s.release.Name, Namespace: s.release.Namespace}
	if r.timeout == 0 {
		return result, nil
	}
	if err := r.await(ctx, s, outdated); err != nil {
		return result, err
	}
	r.deleteTokens(ctx, s.name)
	result.Connected = true
	return result, nil
}

func (r request) install(ctx context.Context, s state, gateway settings.Hub) error {
	values, err := r.Values.withGrants(r.values.AccessGroups, s.release.Values())
	if err != nil {
		return err
	}
	var token string
	if !s.identity.PinnedBy(s.spoke) {
		r.deleteTokens(ctx, s.name)
		if token, err = r.createToken(ctx, s.name); err != nil {
			return err
		}
		r.Progress("Made a token for " + s.name)
	}
	verb := "Installing"
	if s.release.Exists() {
		verb = "Upgrading"
	}
	r.Progress(fmt.Sprintf("%s the Helm release %s, with the chart %s", verb, s.release, r.Chart.Metadata.Version))
	if err := s.release.Apply(ctx, r.Chart, values.withHub(s.name, gateway, token)); err != nil {
		r.deleteTokens(ctx, s.name)
		return fmt.Errorf("applying the chart; mend this and run the command again: %w", err)
	}
	if s.settings.Left {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.release.Namespace, Name: names.SpokeConfigMap}}
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, spokev1.LeftAnnotation)
		if err := s.cluster.Patch(ctx, configMap, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return fmt.Errorf("removing the mark that the cluster has left: %w", err)
		}
	}
	return nil
}

// adviseOnContainerd offers the value that makes registry policies work on stock nodes. It does not set it,
// since restarting containerd is for the cluster's owner to allow.
func (r request) adviseOnContainerd(ctx context.Context, s state) {
	given, _ := common.Values(r.Values).PathValue("nodeAgent.manageContainerdConfig")
	if given != nil || s.settings.NodeAgent.ManageContainerdConfig {
		return
	}
	// A join does not need the right to read nodes, and hubward doctor reports that error.
	if found, _ := inspect.FindConfigPaths(ctx, s.cluster); found.Problem() != "" {
		r.Progress("Note: " + found.Problem() + ". To have the agent set it, and restart containerd on one node at a time, run this command again with --set " + inspect.ManageContainerdConfig)
	}
}

// createToken stores a JoinToken for the cluster, and returns its secret.
func (r request) createToken(ctx context.Context, name string) (string, error) {
	token, err := r.token.joinToken(name)
	if err != nil {
		return "", err
	}
	token.Labels = map[string]string{tokenLabel: names.Label(name)}
	invite, err := r.token.invite(ctx, r.Hub, r.Hub.Namespace, token)
	return invite.Token, err
}

// label sets the labels of a Spoke that exists already, which a token would not change.
func (r request) label(ctx context.Context, s state) error {
	if s.spoke.UID == "" || len(r.Labels) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"labels": r.Labels}})
	if err == nil {
		err = r.Hub.Patch(ctx, s.spoke.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
	if err != nil {
		return fmt.Errorf("labelling the Spoke %s: %w", s.name, err)
	}
	return nil
}

// deleteTokens deletes the JoinTokens of the cluster's earlier joins, even after an
// interrupt. A token that stays expires by itself, so a failure is only printed.
func (r request) deleteTokens(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	var tokens hubv1.JoinTokenList
	err := r.Hub.List(ctx, &tokens, client.MatchingLabels{tokenLabel: names.Label(name)})
	for _, token := range tokens.Items {
		// A copy that somebody has made for other clusters has the label too.
		if slices.Equal(token.Spec.Names, []string{name}) && token.Spec.MaxUses == 1 {
			err = errors.Join(err, client.IgnoreNotFound(r.Hub.Delete(ctx, &token, client.Preconditions{UID: &token.UID})))
		}
	}
	if err != nil {
		r.Progress("Leaving any earlier token to expire: " + err.Error())
	}
}
