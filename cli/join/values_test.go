package join

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheFlagsForBundlesSetOnlyWhatIsGiven(t *testing.T) {
	for want, flags := range map[string]valueFlags{
		`{}`: {},
		`{"bundles": {"clusterRole": "cluster-admin"}}`:      {BundlesClusterRole: new("cluster-admin")},
		`{"bundles": {"namespaces": ["shop", "team-*"]}}`:    {BundlesNamespaces: []string{"shop", " team-*"}},
		`{"bundles": {"clusterRole": "", "namespaces": []}}`: {BundlesClusterRole: new(""), BundlesNamespaces: []string{}},
	} {
		values, err := flags.Read(nil)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(json.Marshal(values)).To(MatchJSON(want))
	}
}
