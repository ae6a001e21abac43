package leave

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/text"
)

// restoreNodes deletes the plan's objects, and waits for the nodes to undo them. It must
// watch, because the spoke deletes each NodeState in the end, and only the last version
// tells whether the node was restored.
func (d *departure) restoreNodes(ctx context.Context, plan *leavePlan) error {
	var states spokev1.NodeStateList
	if err := d.cluster.List(ctx, &states); err != nil {
		return fmt.Errorf("listing the NodeStates: %w", err)
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, states.ResourceVersion, &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return d.cluster.Watch(ctx, &spokev1.NodeStateList{}, &client.ListOptions{Raw: &options})
		},
	})
	if err != nil {
		return fmt.Errorf("watching the NodeStates: %w", err)
	}
	defer watcher.Stop()

	u := newRestoreProgress(plan.kept)
	for i := range states.Items {
		u.observe(watch.Added, &states.Items[i])
	}
	if err := d.remove(ctx, plan.deleted); err != nil {
		return err
	}
	if len(u.pending) > 0 {
		fmt.Fprintf(d.notes, "Waiting for %s to be restored.\n", text.Count(len(u.pending), "node"))
	}
	for len(u.pending) > 0 {
		event := <-watcher.ResultChan()
		state, ok := event.Object.(*spokev1.NodeState)
		if !ok {
			return fmt.Errorf("gave up waiting for %s to be restored; see kubectl describe nodestates, and repeat the command. Nodes take turns if a config had a maxUnavailable", someNodes(u.pending))
		}
		u.observe(event.Type, state)
	}

	for _, name := range slices.Sorted(maps.Keys(u.abandoned)) {
		if err := d.cluster.Get(ctx, client.ObjectKey{Name: name}, &corev1.Node{}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the Node %s: %w", name, err)
		} else if err != nil {
			u.abandoned.Delete(name)
		}
	}
	if len(u.abandoned) > 0 {
		return fmt.Errorf("the cluster has left, but %s could not be restored, for want of a running agent; the next agent to run there undoes the changes", someNodes(u.abandoned))
	}
	if len(u.restored) > 0 {
		fmt.Fprintln(d.out, text.Count(len(u.restored), "node"), "restored")
	} else {
		fmt.Fprintln(d.out, "No node has anything left to be restored.")
	}
	for _, name := range slices.Sorted(maps.Keys(u.restarts)) {
		fmt.Fprintf(d.out, "%s: %s\n", name, u.restarts[name])
	}
	return nil
}

// restoreProgress sorts the nodes by how far their restore has got.
type restoreProgress struct {
	kept                         sets.Set[string]
	pending, restored, abandoned sets.Set[string]

	// restarts says, by node, what a person has yet to restart.
	restarts map[string]string
}

func newRestoreProgress(kept []client.Object) *restoreProgress {
	u := &restoreProgress{kept: sets.New[string](), pending: sets.New[string](), restored: sets.New[string](), abandoned: sets.New[string]()}
	u.restarts = map[string]string{}
	for _, obj := range kept {
		u.kept.Insert(nameOf(obj))
	}
	return u
}

func (u *restoreProgress) observe(event watch.EventType, state *spokev1.NodeState) {
	unwanted := func(source spokev1.Source) bool { return !u.kept.Has(strings.ToLower(source.Kind) + "/" + source.Name) }
	holds := slices.ContainsFunc(state.Spec.Entries, func(e spokev1.NodeEntry) bool { return unwanted(e.Source) }) ||
		slices.ContainsFunc(state.Status.Entries, func(e spokev1.NodeEntryStatus) bool { return unwanted(e.Source) && !nodestate.UndoAwaitsRestart(e) })
	delete(u.restarts, state.Name)
	for _, e := range state.Status.Entries {
		if unwanted(e.Source) && nodestate.UndoAwaitsRestart(e) {
			u.restarts[state.Name] = e.Message
		}
	}
	unanswered := u.pending.Has(state.Name) && state.Status.ObservedGeneration != state.Generation
	synced := meta.FindStatusCondition(state.Status.Conditions, spokev1.SyncedCondition)
	givenUp := event == watch.Deleted || (synced != nil && synced.Reason == reasons.UndoAbandoned)
	switch {
	case (holds || unanswered) && givenUp:
		u.pending.Delete(state.Name)
		u.abandoned.Insert(state.Name)
	case holds || unanswered:
		u.abandoned.Delete(state.Name)
		u.pending.Insert(state.Name)
	case u.pending.Has(state.Name):
		u.pending.Delete(state.Name)
		u.restored.Insert(state.Name)
	}
}

func someNodes(nodes sets.Set[string]) string { return text.Some(sets.List(nodes), 10) }
