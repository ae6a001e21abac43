package engine

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	podsecurity "k8s.io/pod-security-admission/api"

	"github.com/hubward/hubward/internal/bundle"
)

// roles has the one Role deployer, which may create Jobs.
type roles struct{ rbacclient.RoleInterface }

func (roles) Get(_ context.Context, name string, _ metav1.GetOptions) (*rbacv1.Role, error) {
	if name != "deployer" {
		return nil, apierrors.NewNotFound(rbacv1.Resource("roles"), name)
	}
	return &rbacv1.Role{Rules: []rbacv1.PolicyRule{{Verbs: []string{"create"}, Resources: []string{"jobs"}}}}, nil
}

func TestABundlesPodsAreHeldToTheLevel(t *testing.T) {
	const (
		host    = "{hostNetwork: true, containers: [{name: a}]}"
		rbac    = "apiVersion: rbac.authorization.k8s.io/v1\n"
		binding = rbac + "kind: RoleBinding\n"
	)
	for name, test := range map[string]struct{ manifest, enforced, complaint string }{
		"a plain pod":                       {manifest: "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: a}]}"},
		"a pod on the host's network":       {manifest: "apiVersion: v1\nkind: Pod\nspec: " + host, complaint: "hostNetwork"},
		"a custom workload":                 {manifest: "apiVersion: example.com/v1\nkind: Fleet\nspec: {sets: [{template: {spec: " + host + "}}]}", complaint: "hostNetwork"},
		"a part of a template":              {manifest: "apiVersion: apps/v1\nkind: Deployment\nspec: {template: {spec: {hostPID: true}}}", complaint: "hostPID"},
		"a Role that reads":                 {manifest: rbac + "kind: Role\nrules: [{verbs: [get], resources: [pods]}]"},
		"a Role that creates pods":          {manifest: rbac + "kind: Role\nrules: [{verbs: ['*'], resources: [pods]}]", complaint: "label it"},
		"the same, where the level holds":   {manifest: rbac + "kind: Role\nrules: [{verbs: ['*'], resources: [pods]}]", enforced: "restricted"},
		"a binding to view":                 {manifest: binding + "roleRef: {kind: ClusterRole, name: view}"},
		"a binding to the bundle's Role":    {manifest: binding + "roleRef: {kind: Role, name: new}"},
		"a binding to the owner's Role":     {manifest: binding + "roleRef: {kind: Role, name: deployer}", complaint: "label it"},
		"a subject for the owner's binding": {manifest: binding + "subjects: [{kind: User, name: a}]", complaint: "label it"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects, err := bundle.Parse([]byte(test.manifest + "\nmetadata: {name: a}"))
			g.Expect(err).NotTo(HaveOccurred())
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{podsecurity.EnforceLevelLabel: test.enforced}}}
			err = confinement{podsecurity.LevelBaseline, namespace, roles{}}.admit(t.Context(), objects[0])
			if test.complaint == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(test.complaint)))
			}
		})
	}
}
