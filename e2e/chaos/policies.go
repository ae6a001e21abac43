package chaos

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	loginName = "mirror-login"

	// memberLabel is "true" on the Spokes that the policy by label selects.
	memberLabel = "member"
)

// form is a kind of policy, and of template.
type form struct {
	// policies and objects are the resources of the policy, and of what it delivers.
	policies, objects string

	// namespace is that of both, if they have one.
	namespace string
}

var (
	tuning    = form{policies: "tuningpolicies", objects: "tunings"}
	registry  = form{policies: "registrypolicies", objects: "registryconfigs"}
	manifests = form{policies: "bundlepolicies", objects: "bundles", namespace: metav1.NamespaceDefault}
	chart     = form{policies: "clusterbundlepolicies", objects: "clusterbundles"}
	function  = form{policies: "functionpolicies", objects: "functions", namespace: metav1.NamespaceDefault}
)

func (f form) changesNodes() bool { return f == tuning || f == registry }

// A template's serial is in a sysctl's value, or in a path such as a mirror's, as 77
// and seven digits. No default of a node looks like that.
var serialPattern = regexp.MustCompile(`(?:"|^|/r)77([0-9]{7})\b`)

func spell(serial history.Serial) string { return fmt.Sprintf("77%07d", int(serial)) }

// serialIn finds the serial in a spec's JSON, or in a node's file.
func serialIn(data []byte) history.Serial {
	match := serialPattern.FindSubmatch(data)
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(string(match[1])) // They are digits.
	return history.Serial(n)
}

// empty returns a policy that has only its name.
func (r role) empty() hubv1.Policy {
	named := metav1.ObjectMeta{Namespace: r.form.namespace, Name: r.name}
	return map[form]hubv1.Policy{
		tuning:    &hubv1.TuningPolicy{ObjectMeta: named},
		registry:  &hubv1.RegistryPolicy{ObjectMeta: named},
		manifests: &hubv1.BundlePolicy{ObjectMeta: named},
		chart:     &hubv1.ClusterBundlePolicy{ObjectMeta: named},
		function:  &hubv1.FunctionPolicy{ObjectMeta: named},
	}[r.form]
}

// fill gives a policy the spec of a version.
func (s *subject) fill(policy hubv1.Policy, v history.Version) {
	r := s.role
	switch p := policy.(type) {
	case *hubv1.BundlePolicy:
		p.Spec.Template = r.manifestsSpec(v)
	case *hubv1.ClusterBundlePolicy:
		p.Spec.Template = r.chartSpec(s.repository, v)
	case *hubv1.FunctionPolicy:
		p.Spec.Template = functionSpec(v)
	case *hubv1.TuningPolicy:
		p.Spec.Template = spokev1.TuningSpec{Sysctls: map[string]spokev1.SysctlValue{r.sysctl: spokev1.SysctlValue(spell(v.Serial))}}
		if v.Poisoned {
			p.Spec.Template.Retries, p.Spec.Template.Sysctls["kernel.no_such_"+r.name] = new(int32(0)), "1"
		}
	case *hubv1.RegistryPolicy:
		// Without verify, no node contacts a mirror.
		mirror := spokev1.Mirror{URL: "https://mirror.example.com/r" + spell(v.Serial)}
		mirror.CredentialsSecretRef = &spokev1.LocalReference{Name: loginName}
		if r.guard == wrongSecret {
			mirror.CredentialsSecretRef.Name = guardedLoginName
		}
		p.Spec.Template = spokev1.RegistryConfigSpec{Registries: []spokev1.Registry{{Name: r.registry(), Mirrors: []spokev1.Mirror{mirror}}}}
	}

	spec := policy.GetPolicySpec()
	// Every cluster has a window that is closed, which only one policy respects.
	*spec = hubv1.PolicySpec{Placement: hubv1.Placement{ClusterNames: v.Clusters}, Urgent: r.guard != editByDay}
	if r.steady {
		policy.SetLabels(map[string]string{steadyLabel: "true"})
		spec.Brake = &hubv1.Brake{Clusters: new(int32(0))}
	}
	if r.guard == relabelAll {
		spec.Placement = hubv1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{steadyLabel: "true"}}}
	}
	if r.byLabel {
		spec.Placement = hubv1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{memberLabel: "true"}}}
	}
	if r.picks {
		spec.Placement.Pick = r.pick()
	}
	if r.staged {
		canary := hubv1.Stage{Name: "canary", Size: new(intstr.FromInt32(1)), Soak: &metav1.Duration{Duration: time.Second}}
		spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{canary}}
	}
}

func (r role) registry() string { return r.name + ".example.com" }

// onNode reads what a node has of the policy. A simulated sysctl is empty for a
// moment while it is written, as no real one is.
func (r role) onNode(cluster *lab.Cluster, node string) history.Sighting {
	path := cluster.NodePath(node, "etc/containerd/certs.d", r.registry(), "hosts.toml")
	if r.form == tuning {
		path = cluster.NodePath(node, "proc/sys", strings.ReplaceAll(r.sysctl, ".", "/"))
	}
	data, err := os.ReadFile(path)
	for tries := 0; err == nil && len(data) == 0 && tries < 1000; tries++ {
		time.Sleep(10 * time.Millisecond)
		data, err = os.ReadFile(path)
	}
	seen := history.Sighting{At: time.Now(), Place: history.Place{Cluster: cluster.Name, Name: node}, Serial: serialIn(data)}
	if bytes.Contains(data, base64.StdEncoding.AppendEncode(nil, []byte(username+":"+wrongPassword))) {
		seen.Serial = slipped
	}
	return seen
}
