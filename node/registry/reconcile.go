package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/task"
)

// resyncInterval catches changes that no file shows, such as a runtime restarted with other flags.
const resyncInterval = 10 * time.Second

// reconciler holds the state of one reconcile of the node's files.
type reconciler struct {
	*Task
	in   task.Input
	view engine.View

	// An entry that is not on hold is either admitted or refused.
	admitted  map[string]version
	refused   map[string]error
	verifying map[string]bool

	// cleanupErr is the CleanupErr of the editor's last Apply.
	cleanupErr error

	out task.Outcome
}

// reconcile admits, writes and activates the entries. It returns again if the engine's claims have
// changed.
func (rc *reconciler) reconcile(ctx context.Context) (out task.Outcome, again bool) {
	rc.admitted, rc.refused, rc.verifying = map[string]version{}, map[string]error{}, map[string]bool{}
	for _, entry := range rc.in.Entries {
		if entry.Hold {
			continue
		}
		if v, err := rc.admit(ctx, entry); err != nil {
			rc.refuse(entry.Name, v, err)
		} else {
			rc.admitted[entry.Name] = v
		}
	}
	rc.stopVerifiers()

	// Record lost originals before Apply overwrites the evidence. If this save fails, so does the one in
	// report.
	rc.dropOwnOriginals()
	_ = rc.store.Save(*rc.record)
	claims, failures := rc.write()
	rc.dropOwnOriginals()

	awaitingReload, generation := rc.editor.AwaitingReload()
	activation := rc.view.Activate(ctx, engine.Written{Claims: claims, EngineClaims: rc.record.EngineClaims, AwaitingReload: len(awaitingReload) > 0, Generation: generation})
	again = host.Digest(activation.EngineClaims) != host.Digest(rc.record.EngineClaims)
	rc.record.EngineClaims = activation.EngineClaims
	if again {
		_, failures = rc.write()
		activation.Err = cmp.Or(activation.Err, task.Errorf(reasons.Reloading, "the runtime has yet to see the last change"))
	} else if activation.Err == nil {
		activation.Err = rc.editor.MarkReloaded()
	}
	// The engine's claims have the owner "". Every entry depends on them, so their failure fails every entry.
	activation.Err = cmp.Or(failures[""], activation.Err)

	rc.report(failures, activation.Err, awaitingReload)
	rc.out.Changes = rc.changes()
	rc.out.WantsRuntimeRestart = activation.WantsRestart
	rc.requeueAfter(activation.After)
	rc.watch()
	return rc.out, again
}

func (rc *reconciler) refuse(name string, v version, err error) {
	if previous := rc.record.Versions[name]; len(previous.Claims) > 0 && previous.Digest != v.Digest {
		err = fmt.Errorf("%w; the previous version stays in place", err)
	}
	rc.refused[name] = err
	delete(rc.admitted, name)
}

// write makes the files match. An entry whose new version cannot be written
// whole goes back to its previous one.
func (rc *reconciler) write() ([]hostfiles.Claim, map[string]error) {
	for {
		versions := rc.versions(rc.admitted)
		claims := claimsOf(versions)
		report := rc.editor.Apply(slices.Concat(claims, rc.record.EngineClaims))
		rc.out.Repairs, rc.out.Watch = append(rc.out.Repairs, report.Repairs...), report.Watch
		rc.cleanupErr = report.CleanupErr
		if report.Unsettled {
			rc.requeueAfter(hostfiles.SettleTime)
		}
		settled := true
		for name, err := range report.Failures {
			if v, ok := rc.admitted[name]; ok && v.Digest != rc.record.Versions[name].Digest && reasonOf(err) != reasons.Reloading {
				failure := writeFailure{rc.writeFailures[name].Retry, err}
				failure.Fail(v.Digest, writeBackoff, time.Now())
				rc.writeFailures[name] = failure
				rc.refuse(name, v, err)
				settled = false
			}
		}
		if settled {
			rc.record.Versions = versions
			return claims, report.Failures
		}
	}
}

// versions returns what each entry should have on the node: the admitted
// version, or else as much of its last good one as no other entry has taken.
func (rc *reconciler) versions(admitted map[string]version) map[string]version {
	versions := maps.Clone(admitted)
	for _, name := range slices.Sorted(maps.Keys(rc.record.Versions)) {
		if _, ok := versions[name]; ok {
			continue
		}
		var kept version
		if rc.wanted(name) {
			kept = rc.record.Versions[name]
			kept.Claims = maps.Clone(kept.Claims)
			maps.DeleteFunc(kept.Claims, func(registry string, claims []hostfiles.Claim) bool { return taken(versions, registry, claims) })
			if len(kept.Claims) < len(rc.record.Versions[name].Claims) {
				// A registry that another entry took must be verified again before it comes back.
				kept.Digest = ""
			}
		}
		versions[name] = kept
	}
	return versions
}

func taken(versions map[string]version, registry string, claims []hostfiles.Claim) bool {
	for _, v := range versions {
		if _, ok := v.Claims[registry]; ok {
			return true
		}
		if slices.ContainsFunc(v.claims(), func(c hostfiles.Claim) bool { return slices.ContainsFunc(claims, c.Conflicts) }) {
			return true
		}
	}
	return false
}

func (rc *reconciler) wanted(name string) bool {
	return slices.ContainsFunc(rc.in.Entries, func(e task.Entry) bool { return e.Name == name })
}

func (rc *reconciler) watch() {
	if len(rc.in.Entries)+len(rc.record.Versions) == 0 {
		return
	}
	rc.requeueAfter(resyncInterval)
	rc.out.Watch = append(rc.out.Watch, rc.store.Paths()...)
	for _, name := range rc.view.Reads() {
		if resolved, err := rc.root.Path(name); err == nil {
			rc.out.Watch = append(rc.out.Watch, resolved)
		}
	}
	slices.Sort(rc.out.Watch)
	rc.out.Watch = slices.Compact(rc.out.Watch)
}

func (rc *reconciler) requeueAfter(after time.Duration) {
	rc.out.After = wake.Sooner(rc.out.After, max(after, 0))
}
