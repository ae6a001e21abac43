//go:build vm && linux

package vm_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

func tuningManifest(name, spec string) string {
	return fmt.Sprintf("{apiVersion: spoke.hubward.dev/v1alpha1, kind: Tuning, metadata: {name: %s}, spec: %s}", name, spec)
}

func profile(data string) string {
	return fmt.Sprintf("{profiles: [{name: main, data: %q}], recommend: [{profile: main, priority: 20}]}", data)
}

// apply creates or edits a Tuning, which lasts until the spec ends.
func apply(ctx context.Context, name, spec string) {
	GinkgoHelper()
	Expect(cluster.Apply(ctx, tuningManifest(name, spec))).To(Succeed())
	DeferCleanup(remove, name)
}

func remove(ctx context.Context, name string) {
	GinkgoHelper()
	Remove(ctx, cluster, &spokev1.Tuning{ObjectMeta: Named(name)})
}

// withdraw deletes a Tuning, and waits until the node has undone it.
func withdraw(ctx context.Context, name string) {
	GinkgoHelper()
	remove(ctx, name)
	Eventually(ctx, entries).ShouldNot(ContainElement(HaveField("Name", name)))
}

// tuning returns a function that reads a Tuning's status. That is empty until it is current.
func tuning(name string) func(context.Context) spokev1.TuningStatus {
	return func(ctx context.Context) spokev1.TuningStatus {
		if obj := Get(ctx, cluster, &spokev1.Tuning{ObjectMeta: Named(name)}); obj.Status.ObservedGeneration == obj.Generation {
			return obj.Status
		}
		return spokev1.TuningStatus{}
	}
}

// entries returns what the agent reports.
func entries(ctx context.Context) []spokev1.NodeEntryStatus {
	return Get(ctx, cluster, &spokev1.NodeState{ObjectMeta: Named(node.Name)}).Status.Entries
}

func beReady() types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", metav1.ConditionTrue), HaveField("Reason", "NodesReady"))))
}

func say(state spokev1.State, reason, message string) types.GomegaMatcher {
	return And(HaveField("State", state), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

func haveProblem(state spokev1.State, reason, message string) types.GomegaMatcher {
	return HaveField("Problems", ConsistOf(say(state, reason, message)))
}
