package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	// One of so many clusters fails. All of those are in the last ring.
	failingEvery = 20

	rings  = 10
	logins = 10
)

func fails(i int) bool { return i%failingEvery == failingEvery-1 }

func mixedLabels(i int) map[string]string {
	return map[string]string{"ring": strconv.Itoa(i % rings), "region": []string{"eu", "us", "ap"}[i%3]}
}

// settledOn reports whether a policy has reached so many clusters, of which so many have failed.
func settledOn(policy *hubv1.RegistryPolicy, clusters, failing int) bool {
	status := policy.Status
	return status.ObservedGeneration == policy.Generation && status.Clusters != nil &&
		*status.Clusters == hubv1.ClusterCount{Selected: int32(clusters), Ready: int32(clusters - failing), Failed: int32(failing)} &&
		(policy.Spec.Rollout == nil || (status.Rollout != nil && status.Rollout.Phase == hubv1.RolloutComplete))
}

// login returns the Secret of the i-th policy, with a new password.
func login(i int) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: fmt.Sprint("login-", i%logins), Labels: map[string]string{hubv1.ShareLabel: "true"}},
		StringData: map[string]string{"username": "fleet", "password": rand.Text()},
	}
}

// placeMixed creates policies that each have three stages, a Secret, and two overrides. One of those
// gives each cluster of a ring its own content.
func (r *scaleRun) placeMixed(ctx context.Context, names []string) error {
	if err := parallel(ctx, logins, loaders, func(ctx context.Context, i int) error { return r.hub.Client.Create(ctx, login(i)) }); err != nil {
		return err
	}
	return parallel(ctx, len(names), loaders, func(ctx context.Context, i int) error {
		policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: names[i]}}
		spec := &policy.Spec
		spec.Placement.ClusterSelector, spec.Template = &metav1.LabelSelector{}, registries(names[i])
		spec.Template.Registries[0].Mirrors[0].CredentialsSecretRef = &spokev1.LocalReference{Name: login(i).Name}
		override := func(label, value, host string) hubv1.Override {
			patch := fmt.Appendf(nil, `{"registries":[{"name":%q,"mirrors":[{"url":"https://%s.example.com"}]}]}`, spec.Template.Registries[1].Name, host)
			return hubv1.Override{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: value}}, Patch: runtime.RawExtension{Raw: patch}}
		}
		spec.Overrides = []hubv1.Override{override("region", "eu", "${cluster.labels.region}"), override("ring", "1", "${cluster.name}")}
		spec.Rollout = &hubv1.Rollout{
			Stages:    []hubv1.Stage{{Name: "canary", Size: new(intstr.FromString("5%"))}, {Name: "early", Size: new(intstr.FromString("25%"))}},
			MaxFailed: new(intstr.FromInt(r.Clusters / failingEvery)),
		}
		return r.hub.Client.Create(ctx, policy)
	})
}

// firstLoginsPolicies returns a tenth of the policies.
func (r *scaleRun) firstLoginsPolicies() (names []string) {
	for i, name := range series("policy", r.Policies) {
		if i%logins == 0 {
			names = append(names, name)
		}
	}
	return names
}

// rotate changes a Secret, which starts a rollout of each of its policies.
func (r *scaleRun) rotate(ctx context.Context) (err error) {
	names, before := r.firstLoginsPolicies(), map[string]string{}
	for _, name := range names {
		policy, _ := r.policies.get(name)
		before[name] = policy.Status.Revision
	}
	r.Rotate, err = r.cost(func() error {
		if err := r.hub.Client.Update(ctx, login(0)); err != nil {
			return err
		}
		return r.policies.await(ctx, func(p *hubv1.RegistryPolicy) bool { return p.Status.Revision != before[p.Name] && r.settled(p) }, names...)
	})
	return err
}

// withdraw takes those policies off the first ring, and deletes one more from every cluster.
func (r *scaleRun) withdraw(ctx context.Context) (err error) {
	const narrowed = `{"spec":{"placement":{"clusterSelector":{"matchExpressions":[{"key":"ring","operator":"NotIn","values":["0"]}]}}}}`
	names, leaving := r.firstLoginsPolicies(), (r.Clusters+rings-1)/rings
	remaining := r.fleet.Held() - len(names)*leaving - r.Clusters
	named := func(name string) *hubv1.RegistryPolicy {
		return &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	r.Withdraw, err = r.cost(func() error {
		for _, name := range names {
			if err := r.hub.Client.Patch(ctx, named(name), client.RawPatch(types.MergePatchType, []byte(narrowed))); err != nil {
				return err
			}
		}
		if err := r.hub.Client.Delete(ctx, named(afterwards)); err != nil {
			return err
		}
		if err := poll(ctx, func() bool { return r.fleet.Held() == remaining }); err != nil {
			return err
		}
		return r.policies.await(ctx, func(p *hubv1.RegistryPolicy) bool { return settledOn(p, r.Clusters-leaving, r.Clusters/failingEvery) }, names...)
	})
	return err
}
