// Package portable holds the specs that run both on the lab and on kind. They
// need of a fleet only its API servers and its nodes' files, and leave it as they
// found it.
package portable

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// Fleet is a hub and two of its spokes.
type Fleet struct {
	Hub client.Client
	// Provider gives its buyers a kubeconfig that works from where the specs run.
	Provider, Buyer Spoke
}

// Spoke is a cluster that has joined.
type Spoke struct {
	Client client.Client
	// Region is a label that no other Spoke has.
	Region string
	// Nodes are those that run containerd.
	Nodes []Node
}

// Node gives access to files, by their path below the root.
type Node interface {
	// Read returns "" for a file that does not exist.
	Read(ctx context.Context, path string) (string, error)
	Write(ctx context.Context, path, content string) error
}

// Specs adds the specs to the caller's container. fleet is called as each runs.
func Specs(fleet func() Fleet) {
	nodeSpecs(fleet)
	marketSpecs(fleet)
}

// Conditioned is any of Hubward's objects that has conditions.
type Conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
}

// Create makes an object, and removes it when the spec ends.
func Create(ctx context.Context, cluster client.Client, obj client.Object) {
	GinkgoHelper()
	Expect(cluster.Create(ctx, obj)).To(Succeed())
	DeferCleanup(Remove, cluster, obj)
}

// Remove deletes an object if it is there, and waits until it is gone.
func Remove(ctx context.Context, cluster client.Client, obj client.Object) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(cluster.Delete(ctx, obj))).To(Succeed())
	AwaitGone(ctx, cluster, obj)
}

// AwaitGone waits until there is no object of obj's kind and name.
func AwaitGone(ctx context.Context, cluster client.Client, obj client.Object) {
	GinkgoHelper()
	Eventually(ctx, Refresh(cluster, obj)).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

// AwaitReady reads into obj until its newest generation is Ready.
func AwaitReady(ctx context.Context, cluster client.Client, obj Conditioned) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		g.Expect(Refresh(cluster, obj)(ctx)).To(Succeed())
		g.Expect(meta.FindStatusCondition(obj.GetConditions(), "Ready")).To(HaveValue(And(
			HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", obj.GetGeneration()),
		)), "the conditions of %s are %v", obj.GetName(), obj.GetConditions())
	}).Should(Succeed())
}

// Refresh returns a function that reads obj again.
func Refresh(cluster client.Client, obj client.Object) func(context.Context) error {
	return func(ctx context.Context) error { return cluster.Get(ctx, client.ObjectKeyFromObject(obj), obj) }
}

// Placement selects this spoke alone.
func (s Spoke) Placement() hubv1.Placement {
	return hubv1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"region": s.Region}}}
}

// Files returns a function that reads one file from each of the spoke's nodes.
func (s Spoke) Files(path string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (contents []string, _ error) {
		for _, node := range s.Nodes {
			content, err := node.Read(ctx, path)
			if err != nil {
				return nil, err
			}
			contents = append(contents, content)
		}
		return contents, nil
	}
}
