package chaos

import (
	"context"
	"io"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
)

func TestNodesMustMatchTheLastVersion(t *testing.T) {
	on := func(cluster string, serial history.Serial) history.Sighting {
		return history.Sighting{Place: history.Place{Cluster: cluster, Name: "node-a"}, Serial: serial}
	}
	last := history.Version{Serial: 4, Clusters: []string{"edge-1", "edge-2"}}
	NewWithT(t).Expect(differences("plain", last, []history.Sighting{on("edge-1", 4), on("edge-2", 3), on("edge-3", 4), on("edge-4", 0)})).To(HaveExactElements(
		"plain: edge-2 node-a has revision 3, and should have revision 4",
		"plain: edge-3 node-a has revision 4, and should have nothing",
	))
}

func TestWhatOutlastsItsTimeIsAViolation(t *testing.T) {
	r := &run{Options: Options{Out: io.Discard}, lab: &lab.Lab{Dir: t.TempDir()}}
	r.expect(t.Context(), ruleStuck, 0, func(context.Context) []string { return nil })
	r.expect(t.Context(), ruleLeak, 0, func(context.Context) []string { return []string{"a Secret"} })
	NewWithT(t).Expect(r.violations).To(ConsistOf(HaveField("Rule", ruleLeak)))
}

func TestLeakedGoroutines(t *testing.T) {
	NewWithT(t).Expect(goroutines{"hub": 400 + spareGoroutines, "edge-1": 330, "edge-1 node-a": 40}.
		beyond(goroutines{"hub": 400, "edge-1": 300, "edge-1 node-a": 25})).
		To(ConsistOf("edge-1 has 330 goroutines, and had 300 before the faults", "edge-1 node-a has 40 goroutines, and had 25 before the faults"))
}

func TestLeakedObjectsAndFiles(t *testing.T) {
	before := stock{
		objects: map[string][]string{"hub pods/hubward-system": {"hub-a"}, "edge-1 secrets/hubward-spoke": {"identity"}},
		files:   map[string]string{"same": "1", "changed": "1", "removed": "1"},
	}
	after := stock{
		objects: map[string][]string{"hub pods/hubward-system": {"hub-b"}, "edge-1 secrets/hubward-spoke": {"identity", "record"}},
		files:   map[string]string{"same": "1", "changed": "2", "added": ""},
	}
	NewWithT(t).Expect(after.beyond(before)).To(ConsistOf(
		"edge-1 secrets/hubward-spoke is left with record", "changed is not as it was", "added is left behind", "removed is gone"))
}

func TestAuditCountsWhatWasReallyDeleted(t *testing.T) {
	g := NewWithT(t)
	g.Expect(deletions(lab.Writes{
		{Verb: "delete", Resource: "tunings", Name: "plain", Code: 200},
		{Verb: "delete", Resource: "tunings", Name: "plain", Code: 409},
		{Verb: "update", Resource: "tunings", Name: "plain", Code: 200},
		{Verb: "delete", Resource: "tunings", Name: "staged", Code: 200},
	}, role{name: "plain", form: tuning})).To(Equal(1))
	object := history.Place{Cluster: "edge-1", Name: history.Object}
	g.Expect(vanishings([]history.Sighting{{Place: object, Serial: 1}, {Place: object}, {Place: history.Place{Cluster: "edge-1", Name: "node-a"}}}, "edge-1")).To(Equal(1))
}

func TestSerialsAreReadBackFromSpecsAndFiles(t *testing.T) {
	for text, want := range map[string]history.Serial{
		spell(12) + "\n": 12,
		`{"sysctls":{"kernel.msgmax":"` + spell(3) + `"}}`:           3,
		`[host."https://mirror.example.com/v2/r` + spell(450) + `"]`: 450,
		"65536\n": 0,
	} {
		NewWithT(t).Expect(serialIn([]byte(text))).To(Equal(want), text)
	}
}

func TestOneOddSampleDoesNotMoveACountOfGoroutines(t *testing.T) {
	samples := []goroutines{{"hub": 40, "edge": 85}, {"hub": 55, "edge": 100}, {"hub": 41, "edge": 101}}
	NewWithT(t).Expect(medians(samples)).To(Equal(goroutines{"hub": 41, "edge": 100}))
}

func TestABundleMustEndWithExactlyItsLastRevisionsObjects(t *testing.T) {
	has := func(name string, serial history.Serial) history.Sighting {
		return history.Sighting{Place: history.Place{Cluster: "edge-1", Name: name}, Serial: serial}
	}
	last := history.Version{Serial: 3, Clusters: []string{"edge-1"}}
	NewWithT(t).Expect(differences("shop", last, []history.Sighting{has(history.Workload, 3), has("part-0", 2), has("part-1", 3), has("part-2", 0)})).To(HaveExactElements(
		"shop: edge-1 part-0 has revision 2, and should have nothing",
		"shop: edge-1 part-2 has nothing, and should have revision 3",
	))
}

func TestHelmMustShowTheLastChartAsDeployed(t *testing.T) {
	record := func(version string, status common.Status) *releasev1.Release {
		return &releasev1.Release{Info: &releasev1.Info{Status: status}, Chart: &chartv2.Chart{Metadata: &chartv2.Metadata{Version: version}}}
	}
	g, last := NewWithT(t), history.Version{Serial: 3}
	g.Expect(deploys(record("3.0.0", common.StatusDeployed), last)).To(BeTrue())
	g.Expect(deploys(record("2.0.0", common.StatusDeployed), last)).To(BeFalse())
	g.Expect(deploys(record("3.0.0", common.StatusPendingUpgrade), last)).To(BeFalse())
}

func TestAPolicyMustEndWithItsCountOfSelectedClusters(t *testing.T) {
	g, last := NewWithT(t), history.Version{Serial: 1, Clusters: []string{"edge-1", "edge-2"}}
	g.Expect(pickMismatches("search", last, []string{"edge-2"})).To(BeEmpty())
	for _, picked := range [][]string{nil, {"edge-3"}, {"edge-1", "edge-2"}} {
		g.Expect(pickMismatches("search", last, picked)).To(HaveLen(1), "%v", picked)
	}
}

func TestAnOutageLastsWhileEitherObjectTellsOfIt(t *testing.T) {
	g, o, closed := NewWithT(t), &outages{}, time.Unix(10, 0)
	o.note("spokereports/edge-1", closed)
	o.note("spokes/edge-1", closed.Add(5*time.Second))
	o.note("spokes/edge-2", time.Time{})
	o.note("spokereports/edge-1", time.Time{})
	g.Expect(o.list()).To(HaveExactElements(history.Outage{Cluster: "edge-1", From: closed}))
	o.note("spokes/edge-1", time.Time{})
	g.Expect(o.list()).To(HaveExactElements(HaveField("Until", BeTemporally(">", closed))))
}
