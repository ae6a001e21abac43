package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// kind is a kind of fault.
type kind string

const (
	killHub        kind = "kill-hub"
	killSpoke      kind = "kill-spoke"
	killAgent      kind = "kill-agent"
	killHubAPI     kind = "restart-hub-apiserver"
	killSpokeAPI   kind = "restart-spoke-apiserver"
	cutLink        kind = "cut-link"
	stallLink      kind = "stall-link"
	strandHub      kind = "half-open-at-hub"
	strandSpoke    kind = "half-open-at-spoke"
	expireSpoke    kind = "expire-certificate"
	restoreBackup  kind = "restore-hub"
	restoreEtcd    kind = "restore-spoke-etcd"
	loseRecords    kind = "lose-node-records"
	stopRepository kind = "stop-repository"

	// These restore one party's objects of the market.
	restoreProvider kind = "restore-provider"
	restoreBuyer    kind = "restore-buyer"

	// These are an operator's slips.
	relabelAll  kind = "relabel-all"
	wrongSecret kind = "wrong-secret"
	deleteMany  kind = "delete-many"
	editByDay   kind = "edit-outside-window"
)

// meanGap is the time between the starts of two faults, most of which last longer.
const meanGap = 2 * time.Second

// share says how often a kind strikes, and for how long.
type share struct {
	kind    kind
	percent int

	shortest, longest time.Duration

	// aftermath is about how long its target is then of no use to another fault.
	aftermath time.Duration
}

var shares = []share{
	{killHub, 14, 0, 8 * time.Second, 2 * time.Second},
	{killSpoke, 10, 0, 5 * time.Second, 2 * time.Second},
	{restoreProvider, 3, 0, 2 * time.Second, 3 * time.Second},
	{restoreBuyer, 3, 0, 2 * time.Second, 3 * time.Second},
	{restoreEtcd, 2, 4 * time.Second, 10 * time.Second, 15 * time.Second},
	{killAgent, 9, 0, 5 * time.Second, time.Second},
	{loseRecords, 4, 0, 3 * time.Second, time.Second},
	{stopRepository, 3, 2 * time.Second, 10 * time.Second, time.Second},
	{killHubAPI, 2, 0, 4 * time.Second, 15 * time.Second},
	{killSpokeAPI, 2, 0, 4 * time.Second, 15 * time.Second},
	{cutLink, 13, 0, 6 * time.Second, 2 * time.Second},
	{stallLink, 11, time.Second, 8 * time.Second, 0},
	{strandHub, 9, 0, 0, silence},
	{strandSpoke, 4, 0, 0, silence},
	{expireSpoke, 2, certificateLifetime + time.Second, 2 * certificateLifetime, 5 * time.Second},
	{relabelAll, 2, 3 * time.Second, 8 * time.Second, time.Second},
	{wrongSecret, 2, 3 * time.Second, 8 * time.Second, time.Second},
	{deleteMany, 2, 5 * time.Second, 10 * time.Second, 5 * time.Second},
	{editByDay, 2, 3 * time.Second, 8 * time.Second, time.Second},
	{restoreBackup, 1, 5 * time.Second, 15 * time.Second, 30 * time.Second},
}

// fault is one item of a schedule.
type fault struct {
	kind kind

	// after is the time since the start of the fault before.
	after time.Duration

	// lasts is how long it is kept up. For a restore, it is the backup's least age.
	lasts time.Duration

	// cluster counts the spokes, and index a cluster's nodes or the hub's replicas.
	cluster, index int
}

// targets names what the fault must have to itself.
func (f fault) targets() []string {
	spoke := spokeName(f.cluster)
	switch f.kind {
	case killHub:
		return []string{fmt.Sprint("hub replica ", f.index)}
	case killHubAPI:
		return []string{"hub apiserver"}
	case restoreBackup:
		return []string{"hub apiserver", "hub replica 0", "hub replica 1", "contracts", "repository"}
	case stopRepository:
		return []string{"repository"}
	case relabelAll, wrongSecret, editByDay:
		return []string{"operator"}
	case deleteMany:
		return []string{"operator", "hub apiserver"} // Deletions that an outage spreads out are no mass deletion.
	case killSpoke:
		return []string{spoke + " spoke"}
	case restoreProvider:
		return []string{spoke + " spoke", spoke + " apiserver"}
	case restoreBuyer:
		return []string{spoke + " spoke", spoke + " apiserver", "contracts"} // A hub and a buyer each recover from the other.
	case killSpokeAPI:
		return []string{spoke + " apiserver"}
	case restoreEtcd:
		return []string{spoke + " apiserver", "contracts"}
	case killAgent:
		return []string{spoke + " " + nodeNames[f.index]}
	case loseRecords:
		return []string{spoke + " " + nodeNames[f.index], spoke + " apiserver"} // A restore would take the last copy back.
	case strandHub:
		return []string{spoke + " link, far end"}
	default:
		return []string{spoke + " link"}
	}
}

// spares reports whether the fault leaves alone the processes in which leaks are
// to build up: the first spoke's and its first agent's throughout, and the hub's
// first replica late in the run. A spoke or a replica exits if it loses its API server for long.
func (f fault) spares(late bool) bool {
	switch f.kind {
	case killSpoke, killSpokeAPI, restoreProvider, restoreBuyer, restoreEtcd:
		return f.cluster != 0
	case killAgent, loseRecords:
		return f.cluster != 0 || f.index != 0
	case killHub:
		return !late || f.index != 0
	default:
		return true
	}
}

// plan returns the schedule for a seed. It has every kind, if count allows.
func plan(seed uint64, count, clusters int) []fault {
	random := rand.New(rand.NewPCG(seed, 0))
	deck := deal(random, count)
	var (
		schedule  []fault
		now, last time.Duration
		busyUntil = map[string]time.Duration{}
	)
	for len(deck) > 0 {
		now += between(random, meanGap/4, meanGap*7/4)
		for i, s := range deck {
			f := fault{kind: s.kind, after: now - last, lasts: between(random, s.shortest, s.longest), cluster: random.IntN(clusters), index: random.IntN(2)}
			busy := func(target string) bool { return busyUntil[target] > now }
			if !f.spares(len(schedule) > count*2/3) {
				f.cluster, f.index = 1+random.IntN(clusters-1), 1
			}
			// A restore waits its turn, or the hub would never be free for it.
			if slices.ContainsFunc(f.targets(), busy) && s.kind != restoreBackup {
				continue
			}
			for _, target := range f.targets() {
				busyUntil[target] = max(now, busyUntil[target]) + f.lasts + s.aftermath
			}
			schedule, deck, last = append(schedule, f), slices.Delete(deck, i, i+1), now
			break
		}
	}
	return schedule
}

// deal returns count shares in a random order, with the restores spread over the
// first two thirds.
func deal(random *rand.Rand, count int) []share {
	var deck, restores []share
	for round := 0; len(deck)+len(restores) < count; round++ {
		for _, s := range shares {
			// Each kind comes in the first round, and then percent times in 100 rounds.
			if round*s.percent%100 >= s.percent || len(deck)+len(restores) == count {
				continue
			}
			if s.kind == restoreBackup {
				restores = append(restores, s)
			} else {
				deck = append(deck, s)
			}
		}
	}
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	for i, s := range restores {
		deck = slices.Insert(deck, count*2/3*(i+1)/(len(restores)+1), s)
	}
	return deck
}

func between(random *rand.Rand, shortest, longest time.Duration) time.Duration {
	return (shortest + time.Duration(random.Float64()*float64(longest-shortest))).Round(100 * time.Millisecond)
}
