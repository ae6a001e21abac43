package buyer

import (
	"context"
	"fmt"
	"strings"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
	"github.com/hubward/hubward/spoke/failures"
)

// maxExplanationBytes has room for every filter of a query.
const maxExplanationBytes = 4096

// follows reports whether a Discovery wants to hear when offers change.
func follows(d *spokev1.Discovery) bool {
	return d.Spec.Subscribe || d.Status.Phase == spokev1.RunRunning
}

func (b *buyer) discover(ctx context.Context, d *spokev1.Discovery) (time.Duration, error) {
	now, run := time.Now(), &d.Status.Run
	rerun := d.Status.ObservedGeneration != d.Generation
	if !rerun && !follows(d) {
		whole, err := b.checkCandidates(ctx, d)
		if whole || err != nil {
			return 0, err
		}
		rerun = true
	}
	before := d.Status.DeepCopy()
	if rerun {
		d.Status.ObservedGeneration = d.Generation
		begin(run, now)
	}

	found, err := b.find(ctx, d)
	if status.Code(err) == codes.InvalidArgument {
		d.Status.Candidates = nil
		finish(run, spokev1.RunFailed, now)
		kube.MarkStalled(d, reasons.InvalidSpec, hubclient.Explain(err))
		return 0, nil
	}
	if err != nil {
		// What was found before stays, through any outage.
		return wake.Sooner(hubclient.Retry(err), await(d, spokev1.RunTimeout, hubclient.Reason(err), hubclient.Explain(err), now)), nil
	}
	if d.Status.Candidates, err = b.writeCandidates(ctx, d, found.GetOffers()); failures.IsRefusal(err) {
		d.Status.Candidates = before.Candidates
		return reportRefusedWrite(d, err, now), nil
	} else if err != nil {
		d.Status = *before
		return 0, err
	}

	if len(found.GetOffers()) > 0 {
		finish(run, spokev1.RunSolved, time.Now())
		kube.MarkReady(d, reasons.Solved, explainMatch(found))
		return 0, nil
	}
	return reportNoCandidates(d, reasons.NoMatch, explainMiss(found), now), nil
}

// reportNoCandidates says why a Discovery has nothing to show though the hub has answered. One
// that was Solved runs again. It returns the time until the timeout.
func reportNoCandidates(d *spokev1.Discovery, reason, message string, now time.Time) time.Duration {
	switch run := &d.Status.Run; run.Phase {
	case spokev1.RunSolved:
		begin(run, now)
	case spokev1.RunFailed, spokev1.RunTimeout:
		finish(run, spokev1.RunFailed, now)
		kube.MarkStalled(d, reason, message)
	default:
	}
	return await(d, spokev1.RunFailed, reason, message, now)
}

// reportRefusedWrite says why a Discovery lacks its candidates, and returns when to
// try again.
func reportRefusedWrite(d *spokev1.Discovery, err error, now time.Time) time.Duration {
	// Which candidate is refused first is chance, and must not rewrite the status.
	message := text.Line(err.Error(), maxExplanationBytes)
	if conditions.GetReason(d, fluxmeta.ReadyCondition) == reasons.WriteRefused {
		message = conditions.GetMessage(d, fluxmeta.ReadyCondition)
	}
	return wake.Sooner(refusedInterval, reportNoCandidates(d, reasons.WriteRefused, message, now))
}

// await says what a running Discovery waits for, and ends it in phase at its
// timeout. It returns the time until then.
func await(d *spokev1.Discovery, phase spokev1.RunPhase, reason, message string, now time.Time) time.Duration {
	if d.Status.Phase != spokev1.RunRunning {
		return 0
	}
	if wait := remaining(d.Status.Run, d.Spec.Timeout, now); wait > 0 {
		kube.MarkReconciling(d, reason, message)
		return wait
	}
	finish(&d.Status.Run, phase, now)
	kube.MarkStalled(d, reason, message)
	d.Status.Candidates = nil
	return 0
}

// filtersOf returns a query with those of a selector's filters that a contract can be checked against.
func filtersOf(selector spokev1.OfferSelector) (*linkv1.FindRequest, error) {
	clusters, err := market.SelectorText(selector.ClusterSelector)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "spec.selector.clusterSelector: %v", err)
	}
	return &linkv1.FindRequest{
		Architecture: selector.Architecture, Kubeconfig: selector.Access == spokev1.AccessKubeconfig, ClusterSelector: clusters, MaxPrice: market.WirePrice(selector.MaxPrice),
	}, nil
}

func (b *buyer) find(ctx context.Context, d *spokev1.Discovery) (*linkv1.FindResponse, error) {
	selector := d.Spec.Selector
	request, err := filtersOf(selector)
	if err != nil {
		return nil, err
	}
	request.Min, request.Max, request.Piece = market.Amounts{}, market.Amounts{}, market.AmountsOf(selector.Piece)
	request.Request, request.Limit, request.Follow = market.AmountsOf(d.Spec.Request), d.Spec.MaxCandidates, true
	for resource, bounds := range selector.Resources {
		if name := string(resource); bounds.Min != nil {
			request.Min[name] = market.Amount(name, *bounds.Min)
		}
		if name := string(resource); bounds.Max != nil {
			request.Max[name] = market.Amount(name, *bounds.Max)
		}
	}
	for _, offer := range d.Spec.Exclude {
		request.Exclude = append(request.Exclude, offer.Provider+"/"+offer.Flavor)
	}
	return hubclient.Call(ctx, b.hub, linkv1.MarketServiceClient.Find, request)
}

func explainMatch(found *linkv1.FindResponse) string {
	if shown := len(found.GetOffers()); int(found.GetMatched()) > shown {
		// The number of the others would rewrite the status whenever it changed.
		return fmt.Sprintf("found the best %s; more offers match", text.Count(shown, "candidate"))
	}
	return "found " + text.Count(len(found.GetOffers()), "candidate")
}

func explainMiss(found *linkv1.FindResponse) string {
	var (
		total  int32
		misses []string
	)
	for _, miss := range found.GetMisses() {
		total += miss.GetOffers()
		misses = append(misses, fmt.Sprintf("%d by %s", miss.GetOffers(), miss.GetFilter()))
	}
	if total == 0 {
		return "no other cluster has a Flavor on offer"
	}
	return text.Line(fmt.Sprintf("no match among %s; ruled out: %s", text.Count(total, "offer"), strings.Join(misses, ", ")), maxExplanationBytes)
}
