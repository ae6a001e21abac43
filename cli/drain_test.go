package cli

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// drainingHub returns a hub with the Spoke edge-1, and one ClusterBundlePolicy. That has the first
// of its versions until the Spoke is drained, and then the next at each read.
func drainingHub(t *testing.T, versions ...string) *simulatedHub {
	const (
		group = "/apis/hub.hubward.dev/v1alpha1/"
		spoke = "{apiVersion: hub.hubward.dev/v1alpha1, kind: Spoke, metadata: {name: edge-1}, spec: {drain: %t}}"
	)
	list := func(kind, items string) http.HandlerFunc {
		return answer(fmt.Sprintf("{apiVersion: %s, kind: %sList, items: [%s]}", hubv1.GroupVersion, kind, items))
	}
	hub := newHub(t, nil)
	hub.kinds[hubv1.GroupVersion.String()] = nil
	empty := map[string]string{"Spoke": "spokes", "SpokeReport": "spokereports", "Contract": "contracts", "Tombstone": "tombstones"}
	for _, kind := range kinds.All {
		empty[kind.PolicyName] = kind.PolicyResource
	}
	for kind, resource := range empty {
		hub.serve(hubv1.GroupVersion.String(), kind, false).at(group+resource, list(kind, ""))
	}
	// This user cannot tell whether the hub runs.
	forbidden := refuse(http.StatusForbidden, "not yours")
	hub.serve("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", false).serve("apps/v1", "Deployment", true).serve("coordination.k8s.io/v1", "Lease", true).
		at("/apis/apps/v1/namespaces/"+names.HubNamespace+"/deployments/"+names.Hub, forbidden).
		at("/apis/coordination.k8s.io/v1/namespaces/"+names.HubNamespace+"/leases", forbidden)

	var (
		drained atomic.Bool
		version atomic.Int32
	)
	hub.at(group+"spokes/edge-1", func(w http.ResponseWriter, r *http.Request) {
		drained.Store(r.Method == http.MethodPatch)
		answer(fmt.Sprintf(spoke, drained.Load()))(w, r)
	})
	hub.at(group+"spokes", func(w http.ResponseWriter, r *http.Request) { list("Spoke", fmt.Sprintf(spoke, drained.Load()))(w, r) })
	hub.at(group+"clusterbundlepolicies", func(w http.ResponseWriter, r *http.Request) {
		if drained.Load() {
			version.Add(1)
		}
		list("ClusterBundlePolicy", versions[min(int(version.Load()), len(versions)-1)])(w, r)
	})
	return hub
}

func TestDrainSaysHowEachMoveEnded(t *testing.T) {
	policy := func(metadata, pick, status string) string {
		return fmt.Sprintf("{metadata: {name: shop, %s}, spec: {placement: {clusterSelector: {}, %s}}, status: {%s}}", metadata, pick, status)
	}
	const (
		pick    = "pick: {count: 1}"
		leaving = "picked: [edge-2], pick: {leaving: [{name: edge-1, replacedBy: edge-2}]}"
		moving  = "clusterbundlepolicy/shop is moving to edge-2\n"
	)
	here, underWay, there := policy("", pick, "picked: [edge-1]"), policy("", pick, leaving), policy("", pick, "picked: [edge-2]")
	for name, tc := range map[string]struct {
		versions []string
		says     string
	}{
		"a slow move":                   {[]string{here, underWay, there}, moving + "clusterbundlepolicy/shop has moved\n"},
		"a move between two reads":      {[]string{here, here, there}, "clusterbundlepolicy/shop has moved\n"},
		"a move before the first read":  {[]string{here, there}, "clusterbundlepolicy/shop has moved\n"},
		"a policy that runs elsewhere":  {[]string{there}, ""},
		"a policy that has just picked": {[]string{policy("", pick, ""), here, there}, "clusterbundlepolicy/shop has moved\n"},
		"a policy that is deleted": {
			[]string{here, underWay, policy("deletionTimestamp: '2027-01-01T00:00:00Z'", pick, leaving)},
			moving + "clusterbundlepolicy/shop is being deleted\n",
		},
		"a policy that stops picking": {
			[]string{here, underWay, policy("", "", "")},
			moving + "clusterbundlepolicy/shop no longer has placement.pick, so a drain does not move it\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			NewWithT(t).Expect(drainingHub(t, tc.versions...).run("drain edge-1")).To(Equal(result{Out: "spoke/edge-1 cordoned\n" + tc.says + "spoke/edge-1 drained\n"}))
		})
	}
}
