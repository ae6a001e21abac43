package join

import (
	"testing"

	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/cli/values"
	"sigs.k8s.io/yaml"
)

func TestAnAccessGroupChangesOnlyThatGroupsRoles(t *testing.T) {
	const (
		ops    = "{group: ops, clusterRole: cluster-admin}"
		others = "{group: ops, clusterRole: edit, namespace: shop}, {user: ops, clusterRole: view}"
	)
	for name, test := range map[string]struct {
		flags valueFlags
		want  string
	}{
		"no flag": {valueFlags{}, "{}"},
		"a new group": {
			valueFlags{AccessGroups: []string{"cn=dev=view"}},
			"access: {enabled: true, bindings: [" + ops + ", " + others + ", {group: cn=dev, clusterRole: view}]}",
		},
		"other roles": {
			valueFlags{AccessGroups: []string{"ops=view", "ops=audit"}},
			"access: {enabled: true, bindings: [" + others + ", {group: ops, clusterRole: view}, {group: ops, clusterRole: audit}]}",
		},
		"no role": {valueFlags{AccessGroups: []string{"ops="}}, "access: {bindings: [" + others + "]}"},
		"a list that is given too": {
			valueFlags{AccessGroups: []string{"dev=view"}, Options: values.Options{JSONValues: []string{`access.bindings=[{"user": "ci", "clusterRole": "edit"}]`}}},
			"access: {enabled: true, bindings: [{user: ci, clusterRole: edit}, {group: dev, clusterRole: view}]}",
		},
		"an empty list": {
			valueFlags{AccessGroups: []string{"dev=view"}, Options: values.Options{JSONValues: []string{"access.bindings=[]"}}},
			"access: {enabled: true, bindings: [{group: dev, clusterRole: view}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var installed chartValues
			g.Expect(yaml.Unmarshal([]byte("access: {bindings: ["+ops+", "+others+"]}"), &installed)).To(Succeed())
			given, err := test.flags.Read(nil)
			g.Expect(err).NotTo(HaveOccurred())
			got, err := given.withGrants(test.flags.AccessGroups, installed)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(yaml.Marshal(got)).To(MatchYAML(test.want))
		})
	}
}

func TestAnAccessGroupNeedsAGroupAndAnEqualsSign(t *testing.T) {
	for _, given := range []string{"ops", "=view", " =view"} {
		_, err := valueFlags{AccessGroups: []string{given}}.Read(nil)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("as in platform=view")))
	}
}
