package upgrade

import (
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/provider"
)

// home is the Source of the cluster that the process runs in.
const home = provider.HomeSource

// links knows which of the process's clusters are connected.
type links struct {
	// states maps each engaged *provider.Cluster to its linkState.
	states sync.Map
}

type linkState struct {
	// since is zero while the cluster is not connected, and cause then says why.
	since time.Time
	cause string
}

// set records that a cluster has connected, or else why not. It reports whether that is a change from the one to the other.
func (l *links) set(cl *provider.Cluster, err error, now time.Time) bool {
	state := linkState{since: now}
	if err != nil {
		state = linkState{cause: text.Line(status.Convert(err).Message(), wire.MaxMessageBytes)}
	}
	before, known := l.states.Swap(cl, state)
	return !known || before.(linkState).since.IsZero() != state.since.IsZero()
}

func (l *links) forget(cl *provider.Cluster) { l.states.Delete(cl) }

// bySource returns the state of every engaged cluster.
func (l *links) bySource() linkStates {
	states := linkStates{}
	for cl, state := range l.states.Range {
		states[cl.(*provider.Cluster).Source] = state.(linkState)
	}
	return states
}

type linkStates map[string]linkState

func (s linkStates) connected() (sources []string) {
	for source, state := range s {
		if !state.since.IsZero() {
			sources = append(sources, source)
		}
	}
	slices.Sort(sources)
	return sources
}

// check returns since when all of these clusters have been connected, or else what is wrong with the first that is not.
func (s linkStates) check(sources ...string) (since time.Time, problem string) {
	for _, source := range sources {
		switch state := s[source]; {
		case state.since.IsZero() && source == home:
			return time.Time{}, strings.TrimSuffix("it is not connected to the hub: "+state.cause, ": ")
		case state.since.IsZero():
			return time.Time{}, "it has not connected the hosted cluster of " + source + ", whose chart may have to be upgraded first"
		case state.since.After(since):
			since = state.since
		}
	}
	return since, ""
}
