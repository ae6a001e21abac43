package fleet_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// The files in which each runtime of the lab learns of a mirror of docker.io.
const (
	hostsFile  = "etc/containerd/certs.d/docker.io/hosts.toml"
	crioFile   = "etc/containers/registries.conf.d/zz-hubward-docker.io.conf"
	dockerFile = "etc/docker/daemon.json"
)

// mirrorSpec mirrors docker.io at https://<host>.example.com.
func mirrorSpec(host string) spokev1.RegistryConfigSpec {
	return spokev1.RegistryConfigSpec{Registries: []spokev1.Registry{{
		Name: "docker.io", Mirrors: []spokev1.Mirror{{URL: "https://" + host + ".example.com"}},
	}}}
}

// mirrorPolicy places mirrorSpec("mirror") on the clusters of some regions.
func mirrorPolicy(name string, regions ...string) *hubv1.RegistryPolicy {
	policy := &hubv1.RegistryPolicy{ObjectMeta: Named(name), Spec: hubv1.RegistryPolicySpec{Template: mirrorSpec("mirror")}}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "region", Operator: metav1.LabelSelectorOpIn, Values: regions},
	}}
	return policy
}

// configOf names the RegistryConfig that a policy delivers.
func configOf(policy *hubv1.RegistryPolicy) *spokev1.RegistryConfig {
	return &spokev1.RegistryConfig{ObjectMeta: Named(policy.Name)}
}

// place makes a policy. When the spec ends, it waits for its withdrawal.
func place(ctx context.Context, policy *hubv1.RegistryPolicy) *hubv1.RegistryPolicy {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) {
		for _, spoke := range []*lab.Cluster{eu, us} {
			Eventually(ctx, Fetch(spoke, configOf(policy))).Should(BeNil())
		}
	})
	return Create(ctx, hub, policy)
}

func pause[T client.Object](obj T) {
	obj.SetAnnotations(with(obj.GetAnnotations(), spokev1.ManagedAnnotation, "false"))
}

func unpause[T client.Object](obj T) { delete(obj.GetAnnotations(), spokev1.ManagedAnnotation) }

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// conditioned is an object with conditions.
type conditioned interface {
	GetGeneration() int64
	GetConditions() []metav1.Condition
}

// haveCondition matches a condition of the object's current generation, whose
// message has all the parts.
func haveCondition(name string, status metav1.ConditionStatus, reason string, parts ...string) types.GomegaMatcher {
	return And(Not(BeNil()), gcustom.MakeMatcher(func(obj conditioned) (bool, error) {
		c := meta.FindStatusCondition(obj.GetConditions(), name)
		if c == nil || c.ObservedGeneration != obj.GetGeneration() || c.Status != status || (reason != "" && c.Reason != reason) {
			return false, nil
		}
		for _, part := range parts {
			if !strings.Contains(c.Message, part) {
				return false, nil
			}
		}
		return true, nil
	}).WithTemplate("Expected the conditions\n{{range .Actual.GetConditions}}  {{.Type}}={{.Status}} {{.Reason}} ({{.ObservedGeneration}}): {{.Message}}\n{{end}}{{.To}} have {{.Data}}",
		fmt.Sprintf("%s=%s %s %q", name, status, reason, parts)))
}

func beReady() types.GomegaMatcher { return haveCondition("Ready", metav1.ConditionTrue, "") }

func beUnready(reason string, parts ...string) types.GomegaMatcher {
	return haveCondition("Ready", metav1.ConditionFalse, reason, parts...)
}

func haveClusters(count hubv1.ClusterCount) types.GomegaMatcher {
	return Have("Status.Clusters", HaveValue(Equal(count)))
}

func haveMirror(host string) types.GomegaMatcher {
	return Have("Spec.Registries", Equal(mirrorSpec(host).Registries))
}

// nodeFile returns a function that reads a node's file. It gives "" if there is
// none.
func nodeFile(cluster *lab.Cluster, node, path string) func() string {
	return func() string {
		data, _ := os.ReadFile(cluster.NodePath(node, path))
		return string(data)
	}
}

// etc returns a function that gives everything under the standard nodes' /etc:
// each path with its mode and content.
func etc(cluster *lab.Cluster) func() (map[string]string, error) {
	return func() (map[string]string, error) {
		found := map[string]string{}
		for _, node := range lab.StandardNodes() {
			err := filepath.Walk(cluster.NodePath(node.Name, "etc"), func(path string, info fs.FileInfo, err error) error {
				if err == nil {
					content, _ := os.ReadFile(path) // A folder has none.
					found[path] = info.Mode().String() + " " + string(content)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		return found, nil
	}
}

// awaitNoAgent waits until a cluster has cleared up after earlier specs.
func awaitNoAgent(ctx context.Context, cluster *lab.Cluster) {
	GinkgoHelper()
	Eventually(ctx, Fetch(cluster, &corev1.Namespace{ObjectMeta: Named(lab.AgentNamespace)})).Should(BeNil())
}

// kubectl returns a function that runs kubectl.
func kubectl(cluster *lab.Cluster, args ...string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return cluster.Kubectl(ctx, args...) }
}
