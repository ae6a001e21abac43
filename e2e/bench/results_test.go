package bench

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

const source = "../.."

func TestThePageAndThePlotFollowFromTheResults(t *testing.T) {
	g := NewWithT(t)
	results, err := load(source)
	g.Expect(err).NotTo(HaveOccurred())
	files, err := results.files(source)
	g.Expect(err).NotTo(HaveOccurred())
	for name, content := range files {
		g.Expect(os.ReadFile(filepath.Join(source, name))).To(BeEquivalentTo(content), "run: go run -C e2e ./cmd/bench -record .. draw")
	}
	var svg struct {
		Circles []struct{} `xml:"g>circle"`
		Squares []struct{} `xml:"g>rect"`
	}
	g.Expect(xml.Unmarshal([]byte(files[plotFile]), &svg)).To(Succeed())
	g.Expect(svg.Circles).NotTo(BeEmpty())
	g.Expect(svg.Squares).NotTo(BeEmpty())
	g.Expect(len(svg.Circles) + len(svg.Squares)).To(Equal(len(panels) * len(results.plotted())))
}

func TestARunReplacesOnlyItsOwnSizeOnItsOwnMachine(t *testing.T) {
	g, small := NewWithT(t), ScaleSize{Clusters: 100, Policies: 100}
	old := Results{Machine: "one", Fleet: &FleetResult{}, Scale: []ScaleResult{{ScaleSize: small, Ready: 1}, {ScaleSize: Headline, Ready: 2}}}
	newer := Results{Machine: "one", Scale: []ScaleResult{{ScaleSize: Headline, Ready: 3}}}
	g.Expect(old.merge(newer)).To(Equal(Results{Machine: "one", Fleet: old.Fleet, Scale: []ScaleResult{old.Scale[0], newer.Scale[0]}}))
	newer.Machine = "another"
	g.Expect(old.merge(newer)).To(Equal(newer))
}

func TestAMissedTargetIsMarked(t *testing.T) {
	g := NewWithT(t)
	results := Results{Scale: []ScaleResult{{ScaleSize: Headline, Fanout: 0.5, Ready: 8.1, Resync: 5, Resent: 1}}}
	g.Expect(results.figures()).To(And(ContainSubstring("1 s: met"), ContainSubstring("8 s: **missed**"), ContainSubstring("with none: **missed**")))
}

func TestAScenarioIsRecordedBesideThePlainRunOfItsSize(t *testing.T) {
	g, mixed := NewWithT(t), ScaleSize{Clusters: Headline.Clusters, Policies: Headline.Policies, Scenario: Mixed}
	all := Results{Scale: []ScaleResult{{ScaleSize: Headline}}}.merge(Results{Scale: []ScaleResult{{ScaleSize: mixed}}})
	g.Expect(all.Scale).To(HaveLen(2))
	g.Expect(all.plotted()).To(ConsistOf(ScaleResult{ScaleSize: Headline}))
}

func TestARunThatTimedOutShowsWhatItHasAndMeetsNoOtherTarget(t *testing.T) {
	g := NewWithT(t)
	results := Results{Scale: []ScaleResult{{ScaleSize: ScaleSize{Clusters: 5000, Policies: 100}, Progress: Progress{"idling"}, Fanout: 0.5, Hub: Memory{Peak: 900}}}}
	g.Expect(results.figures()).To(ContainSubstring(
		"| one more policy received in 0.50 s, 900 MiB, **timed out** while idling | resync in 25 s: **missed**; 1,000 MiB: **missed** |"))
	g.Expect(results.plotted()).To(BeEmpty())
}

func TestEveryKindOfRunShowsWhatItHadWhenItTimedOut(t *testing.T) {
	g := NewWithT(t)
	fleet := Results{Fleet: &FleetResult{FleetSize: FleetSize{Spokes: 10}, Progress: Progress{"idling"}, Deliver: 0.08}}
	g.Expect(fleet.figures()).To(HaveSuffix(
		"spokes** |  |  |\n| A new policy is on every cluster | 80 ms |  |\n| The rest of the run | **timed out** while idling |  |\n"))
	nodes := Results{Nodes: []NodesResult{{Progress: Progress{"editing a config"}, Start: Cost{Seconds: 3}, Spoke: Memory{Resident: 60, Peak: 70}}}}
	g.Expect(nodes.figures()).To(HaveSuffix("| Ready 3.0 s after its start, 60 MiB (70 at the peak), **timed out** while editing a config |  |\n"))
	g.Expect([]bool{fleet.TimedOut(), nodes.TimedOut(), Results{Fleet: &FleetResult{}}.TimedOut()}).To(Equal([]bool{true, true, false}))
}

func TestOnlyTheEndOfARunsTimeIsATimeout(t *testing.T) {
	g := NewWithT(t)
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	steps := []step{{"passing", func(context.Context) error { return nil }}, {"failing", func(context.Context) error { return os.ErrClosed }}}
	for ctx, want := range map[context.Context]string{t.Context(): "", expired: "failing"} {
		var p Progress
		g.Expect(p.runSteps(ctx, steps...)).To(MatchError(os.ErrClosed))
		g.Expect(p.TimedOut).To(Equal(want))
	}
}
