// Package monitoring_test checks what Hubward shows to other systems: metrics,
// alerts, events and ClusterProfiles. The node is simulated.
package monitoring_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Monitoring")
}

var (
	theLab *lab.Lab

	// cluster is a hub of two replicas, and its own spoke.
	cluster *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "edge")
	cluster = clusters[0]
	Expect(cluster.InstallHub(ctx, nil)).To(Succeed())
	Expect(cluster.Join(ctx, cluster, map[string]string{"region": "eu"}, nil)).To(Succeed())
	Expect(cluster.AddNodes(ctx, lab.Node{Name: "node-a"})).To(Succeed())
}, NodeTimeout(10*time.Minute))

// run returns what a program prints, in a folder of the source tree.
func run(ctx context.Context, dir, program string, args ...string) string {
	GinkgoHelper()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = filepath.Join(theLab.Source, dir), &stderr
	out, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "%s\n%s", out, &stderr)
	return strings.TrimSpace(string(out))
}

func source(path string) string {
	GinkgoHelper()
	data, err := os.ReadFile(filepath.Join(theLab.Source, path))
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

// create makes an object, and deletes it when the spec ends.
func create[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(cluster.Client.Create(ctx, obj)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(cluster.Client.Delete(ctx, obj)) })
	return obj
}

func edit[T client.Object](ctx context.Context, obj T, change func()) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		change()
		return cluster.Client.Update(ctx, obj)
	})).To(Succeed())
}

// tuning returns a policy that sets one sysctl everywhere, and fails at the first try.
func tuning(name, key string, rollout *hubv1.Rollout) *hubv1.TuningPolicy {
	p := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
	p.Spec.Placement.ClusterNames, p.Spec.Rollout = []string{cluster.Name}, rollout
	p.Spec.Template.Sysctls, p.Spec.Template.Retries = map[string]spokev1.SysctlValue{key: "100001"}, new(int32(0))
	return p
}

// reason returns a function that gives the reason of a condition of the policy's
// generation, or "".
func reason(policy *hubv1.TuningPolicy, condition string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var live hubv1.TuningPolicy
		err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(policy), &live)
		if c := meta.FindStatusCondition(live.Status.Conditions, condition); c != nil && c.ObservedGeneration == live.Generation {
			return c.Reason, err
		}
		return "", err
	}
}

// events returns a function that lists an object's events, each as its type and reason.
func events(obj client.Object) func(context.Context) ([]string, error) {
	return func(ctx context.Context) ([]string, error) {
		var list eventsv1.EventList
		err := cluster.Client.List(ctx, &list, client.MatchingFields{"regarding.uid": string(obj.GetUID())})
		var found []string
		for _, event := range list.Items {
			found = append(found, event.Type+" "+event.Reason)
		}
		return found, err
	}
}
