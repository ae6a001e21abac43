package backup_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// sysctl is a TuningPolicy of that key's name, which sets it on every cluster.
type sysctl string

func (s sysctl) policy() *hubv1.TuningPolicy { return &hubv1.TuningPolicy{ObjectMeta: Named(s.name())} }

func (s sysctl) name() string { return strings.NewReplacer(".", "-", "_", "-").Replace(string(s)) }

// edit makes or changes the policy.
func (s sysctl) edit(ctx context.Context, change func(*hubv1.TuningPolicy)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		policy := s.policy()
		_, err := controllerutil.CreateOrUpdate(ctx, hub.Client, policy, func() error {
			change(policy)
			return nil
		})
		return err
	})).To(Succeed())
}

// set returns once the value is in effect.
func (s sysctl) set(ctx context.Context, value spokev1.SysctlValue, more ...func(*hubv1.TuningPolicy)) {
	GinkgoHelper()
	s.edit(ctx, func(p *hubv1.TuningPolicy) {
		p.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
		p.Spec.Template.Sysctls = map[string]spokev1.SysctlValue{string(s): value}
		for _, change := range more {
			change(p)
		}
	})
	Eventually(ctx, reason(s.policy())).Should(Equal("ClustersReady"))
}

// remove returns once the policy is withdrawn.
func (s sysctl) remove(ctx context.Context) {
	GinkgoHelper()
	Expect(hub.Client.Delete(ctx, s.policy())).To(Succeed())
	Eventually(ctx, s.onSpoke).Should(Equal("absent"))
}

// onSpoke says whether the Tuning is absent, held or orphaned.
func (s sysctl) onSpoke(ctx context.Context) (string, error) {
	var tuning spokev1.Tuning
	switch err := edge.Client.Get(ctx, client.ObjectKey{Name: s.name()}, &tuning); {
	case err != nil:
		return "absent", client.IgnoreNotFound(err)
	case tuning.Labels[spokev1.OrphanedLabel] == "true":
		return "orphaned", nil
	default:
		return "held", nil
	}
}

func (s sysctl) onNode() (string, error) {
	data, err := os.ReadFile(edge.NodePath("node-a", "proc/sys", strings.ReplaceAll(string(s), ".", "/")))
	return strings.TrimSpace(string(data)), err
}

// reason returns a function that gives the reason of a policy's Ready condition,
// or "" while that is not about its generation.
func reason(like hubv1.Policy) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		policy := like.DeepCopyObject().(hubv1.Policy)
		err := hub.Client.Get(ctx, client.ObjectKeyFromObject(like), policy)
		if c := meta.FindStatusCondition(policy.GetConditions(), "Ready"); c != nil && c.ObservedGeneration == policy.GetGeneration() {
			return c.Reason, err
		}
		return "", err
	}
}

func onHub[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(hub.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
	return obj
}

// written names the delivered objects and NodeStates whose specs or labels the spoke
// has written, and the Secrets besides its records.
func written(since time.Time) []string {
	GinkgoHelper()
	writes, err := edge.WritesSince(since, lab.SpokeUser)
	Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, w := range writes.Except("leases", "events") {
		if !strings.HasSuffix(w.Resource, "/status") && !strings.HasPrefix(w.Name, "record") {
			names = append(names, w.Resource+"/"+w.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
