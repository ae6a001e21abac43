package join

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/cli/release"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

// state is what the hub and the cluster have before a join. What they lack is the zero
// value.
type state struct {
	name    string
	cluster client.Client
	release *release.Release

	settings settings.Settings
	identity inspect.Identity
	spoke    *hubv1.Spoke
}

func (s state) connected() bool {
	return s.settings.Hub.Address != "" && s.identity.PinnedBy(s.spoke) && isConnected(s.spoke)
}

func isConnected(spoke *hubv1.Spoke) bool {
	return meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition)
}

func (r request) readState(ctx context.Context) (s state, _ error) {
	config, err := r.kube.ToRESTConfig()
	if err != nil {
		return s, err
	}
	if s.cluster, err = command.NewClient(config); err != nil {
		return s, err
	}
	configMap, err := inspect.FindChart(ctx, s.cluster, names.SpokeConfigMap, r.Namespace, names.SpokeNamespace)
	if err != nil {
		return s, fmt.Errorf("reading the cluster at %s; choose another with --context or --kubeconfig: %w", config.Host, err)
	}
	namespace, name := cmp.Or(r.Namespace, names.SpokeNamespace), release.Name
	if configMap != nil {
		namespace, name = configMap.Namespace, configMap.Annotations["meta.helm.sh/release-name"]
		if name == "" {
			return s, fmt.Errorf("the spoke in %s is no Helm release; give whatever installed it the values from: hubward token create NAME", namespace)
		}
		if s.settings, err = inspect.Settings(configMap); err != nil {
			return s, err
		}
	}
	if s.release, err = release.Open(r.kube, namespace, name); err != nil {
		return s, err
	}
	if err := s.release.Blocked(); err != nil {
		return s, err
	}
	if s.identity, err = inspect.ReadIdentity(ctx, s.cluster, namespace); err != nil {
		return s, fmt.Errorf("reading the cluster's identity: %w", err)
	}

	s.name, s.spoke = cmp.Or(r.Name, s.settings.ClusterName, r.DefaultName), &hubv1.Spoke{}
	if len(validation.IsDNS1123Subdomain(s.name)) > 0 {
		return s, fmt.Errorf("%q cannot name a cluster; give a name of lower-case letters, digits, '-' and '.', as in: hubward join edge-1", s.name)
	}
	if err := r.Hub.Get(ctx, client.ObjectKey{Name: s.name}, s.spoke); client.IgnoreNotFound(err) != nil {
		return s, fmt.Errorf("reading the Spoke %s: %w", s.name, err)
	}
	return s, nil
}

// check refuses a join that cannot work or looks like a mistake, before anything is
// written.
func (r request) check(s state, gateway settings.Hub) error {
	ours := s.identity.PinnedBy(s.spoke)
	taken := !ours && s.spoke.Annotations[hubv1.KeyAnnotation] != ""
	member := !ours && s.identity.Certificate != nil && s.settings.Hub.Address != ""
	switch {
	case s.spoke.Spec.Revoked && ours:
		return fmt.Errorf("the Spoke %s is revoked; if this cluster is to come back, run against the hub: hubward revoke --undo %[1]s", s.name)
	case s.spoke.Spec.Revoked:
		// Undoing it would let the revoked key back in.
		return fmt.Errorf("the Spoke %s is revoked; delete it first, which retires its key, or choose another name", s.name)
	case taken && isConnected(s.spoke):
		return fmt.Errorf("another cluster is connected as %s; choose another name", s.name)
	case taken && !r.token.replace && s.settings.Left && s.settings.ClusterName == s.name:
		return fmt.Errorf("this cluster has left, and the hub still has a Spoke %s; pass --replace to take it over, or choose another name", s.name)
	case taken && !r.token.replace:
		return fmt.Errorf("another cluster has enrolled as %s; choose another name, or pass --replace if this one was rebuilt", s.name)
	case r.force:
		return nil
	case member && s.settings.Hub.CAPin != gateway.CAPin:
		return fmt.Errorf("the cluster is a spoke of another hub, at %s; pass --force to move it", s.settings.Hub.Address)
	case member && s.identity.Certificate.Subject.CommonName != s.name:
		return fmt.Errorf("the cluster has joined as %s; pass --force to join it as %s", s.identity.Certificate.Subject.CommonName, s.name)
	}
	return s.release.Check(r.Chart)
}
