package upgrade

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

func TestDecide(t *testing.T) {
	type change func(*facts)
	var (
		offline change = func(f *facts) { f.links[home] = linkState{cause: "refused"} }
		onV2    change = func(f *facts) { f.running, f.installed = "v2", "v2" }
		reached change = func(f *facts) { f.all[0].Status.ReachedGeneration = 1 }
		edited  change = func(f *facts) { f.all[0].Generation++ }
		unsure  change = func(f *facts) { f.last.Inconclusive = true }
	)
	after := func(phase attempt.Phase) change {
		return func(f *facts) {
			f.last = attempt.Attempt{Request: f.request(), Try: 1, Version: "v2", Image: "spoke:v1", Phase: phase, Cause: "a cause", ChartRevision: f.chartRevision}
		}
	}
	second := func(version string) change {
		return func(f *facts) {
			f.all = append(f.all, spokev1.SpokeUpgrade{ObjectMeta: metav1.ObjectMeta{Name: "second", UID: "b"}, Spec: spokev1.SpokeUpgradeSpec{Version: version}})
		}
	}
	for name, c := range map[string]struct {
		changes         []change
		reason, message string
		try             int
	}{
		"begins":                                {nil, reasons.Upgrading, "beginning", 1},
		"waits for the hub":                     {[]change{offline}, reasons.Upgrading, "not connected to the hub: refused", 0},
		"waits for the owner's own upgrade":     {[]change{func(f *facts) { f.installed = "v1.1" }}, reasons.Upgrading, "v1.1", 0},
		"is ready on that version":              {[]change{onV2}, reasons.Upgraded, "v2", 0},
		"is not ready before it connects":       {[]change{onV2, offline}, reasons.Upgrading, "not connected", 0},
		"stays ready through an outage":         {[]change{onV2, reached, offline}, reasons.Upgraded, "v2", 0},
		"is not ready while it may go back":     {[]change{onV2, after(attempt.Upgrading)}, reasons.Upgrading, "must stay connected", 0},
		"is not ready on a pod that must go":    {[]change{after(attempt.Failed), func(f *facts) { f.running = "v2" }}, reasons.UpgradeFailed, "a cause", 0},
		"says why it goes back":                 {[]change{after(attempt.RollingBack)}, reasons.Upgrading, "going back to v1.*a cause", 0},
		"says what stops the Job":               {[]change{after(attempt.RollingBack), func(f *facts) { f.last.Error = "denied" }}, reasons.Upgrading, "keeps trying: denied", 0},
		"lets an earlier attempt end":           {[]change{after(attempt.Upgrading), edited, func(f *facts) { f.all[0].Spec.Version = "v3" }}, reasons.Upgrading, "must end first", 0},
		"does not repeat a failure":             {[]change{after(attempt.Failed), func(f *facts) { f.chartRevision = "2" }}, reasons.UpgradeFailed, "on v1.*a cause", 0},
		"repeats it after an edit":              {[]change{after(attempt.Failed), edited}, reasons.Upgrading, "beginning", 1},
		"repeats what may be the hub's fault":   {[]change{after(attempt.Failed), unsure}, reasons.Upgrading, "beginning", 2},
		"but only once that is back":            {[]change{after(attempt.Failed), unsure, offline}, reasons.Upgrading, "tried again", 0},
		"and its hosted clusters are":           {[]change{after(attempt.Failed), unsure, func(f *facts) { f.last.Clusters = []string{"secret/store"} }}, reasons.Upgrading, "secret/store", 0},
		"and not for ever":                      {[]change{after(attempt.Failed), unsure, func(f *facts) { f.last.Try = maxTries }}, reasons.UpgradeFailed, "a cause", 0},
		"reports a refusal":                     {[]change{after(attempt.Refused)}, reasons.UpgradeRefused, "a cause", 0},
		"asks again when the release changes":   {[]change{after(attempt.Refused), func(f *facts) { f.chartRevision = "2" }}, reasons.Upgrading, "beginning", 1},
		"does not undo the owner's version":     {[]change{reached}, reasons.VersionChanged, "installed v1", 0},
		"nor one that came before the status":   {[]change{after(attempt.Succeeded)}, reasons.VersionChanged, "installed v1", 0},
		"stops for a rival":                     {[]change{second("v3")}, reasons.Conflict, "second asks for v3", 0},
		"stays ready beside one":                {[]change{second("v3"), onV2}, reasons.Upgraded, "v2", 0},
		"shares a failure with one that agrees": {[]change{second("v2"), after(attempt.Failed)}, reasons.UpgradeFailed, "a cause", 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := facts{
				all:   []spokev1.SpokeUpgrade{{ObjectMeta: metav1.ObjectMeta{Name: "first", UID: "a", Generation: 1}, Spec: spokev1.SpokeUpgradeSpec{Version: "v2"}}},
				links: linkStates{home: {since: time.Now()}}, running: "v1", installed: "v1", chartRevision: "1",
			}
			for _, change := range c.changes {
				change(&f)
			}
			g, d := NewWithT(t), decide(&f.all[0], f)
			g.Expect(d.reason).To(Equal(c.reason))
			g.Expect(d.message).To(MatchRegexp(c.message))
			g.Expect(d.try).To(Equal(c.try))
		})
	}
}

func TestLinksCountFromTheLastClusterToConnect(t *testing.T) {
	g, l, now := NewWithT(t), &links{}, time.Now()
	own, hosted := &provider.Cluster{Source: home}, &provider.Cluster{Source: "secret/store"}
	l.set(own, nil, now)
	l.set(hosted, errors.New("refused"), now)
	g.Expect(l.bySource().connected()).To(Equal([]string{home}))
	_, problem := l.bySource().check(home, hosted.Source)
	g.Expect(problem).To(ContainSubstring("secret/store"))

	g.Expect(l.set(hosted, errors.New("refused again"), now)).To(BeFalse())
	g.Expect(l.set(hosted, nil, now.Add(time.Minute))).To(BeTrue())
	g.Expect(l.bySource().check(home, hosted.Source)).To(Equal(now.Add(time.Minute)))

	l.forget(hosted)
	g.Expect(l.bySource().connected()).To(Equal([]string{home}))
}

func TestAHostedClusterIsRefused(t *testing.T) {
	g, r := NewWithT(t), &reconciler{cluster: &provider.Cluster{Source: "secret/store"}}
	d, err := r.advance(t.Context(), &spokev1.SpokeUpgrade{})
	g.Expect(d.reason, err).To(Equal(reasons.UpgradeRefused))
}
