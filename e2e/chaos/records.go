package chaos

import (
	"context"
	"errors"
	"os"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// The two folders in which an agent keeps its records.
const recordsDir, recordsBackupDir = "var/lib/hubward", "var/backups/hubward"

// loseRecords kills an agent, and deletes its records. Their backup goes too if the NodeState's status
// can stand in for it. An original that is in none of the three places is lost for good.
func (r *run) loseRecords(ctx context.Context, f fault, s *spoke) error {
	node := nodeNames[f.index]
	return r.kill(ctx, f, s.Agent(node), func() error {
		var state spokev1.NodeState
		if err := insist(ctx, "the NodeState", func(ctx context.Context) error { return s.Client.Get(ctx, client.ObjectKey{Name: node}, &state) }); err != nil {
			return err
		}
		err := os.RemoveAll(s.NodePath(node, recordsDir))
		if slices.ContainsFunc(r.subjects, func(subject *subject) bool {
			return subject.form.changesNodes() && subject.onNode(s.Cluster, node).Serial != 0 && !isRecorded(state.Status, subject.name)
		}) {
			return err
		}
		r.lostBackups.Add(1)
		return errors.Join(err, os.RemoveAll(s.NodePath(node, recordsBackupDir)))
	})
}

func isRecorded(status spokev1.NodeStateStatus, name string) bool {
	return slices.ContainsFunc(status.Entries, func(e spokev1.NodeEntryStatus) bool {
		return e.Name == name && e.Record != nil && len(e.Record.Changes) > 0
	})
}
