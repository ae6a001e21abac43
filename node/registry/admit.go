package registry

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

// writeBackoff delays retries of a version that could not be written, because writing
// a part of it and rolling that back may make the runtime reload.
var writeBackoff = task.Backoff[time.Duration]{First: 2 * time.Second, Max: 2 * time.Minute}

type writeFailure struct {
	task.Retry
	err error
}

// admit renders and verifies an entry, and returns an error unless it may be written. It changes no file.
func (rc *reconciler) admit(ctx context.Context, entry task.Entry) (version, error) {
	routes, err := route.Resolve(entry)
	if err != nil {
		return version{}, err
	}
	v := version{Digest: host.Digest(routes), Claims: map[string][]hostfiles.Claim{}}
	if err := rc.render(entry.Name, routes, &v); err != nil {
		return v, err
	}
	if err := cmp.Or(rc.checkRegistryConflict(entry), rc.checkSettingConflict(v)); err != nil {
		return v, err
	}
	if err := rc.editor.Check(v.claims()); err != nil {
		return v, err
	}

	if err := rc.awaitVerification(ctx, entry.Name, &v, routes); err != nil {
		return v, err
	}
	if last := rc.writeFailures[entry.Name]; last.Version == v.Digest && time.Now().Before(last.Due) {
		slog.DebugContext(ctx, "Backing off from a version that could not be written", "entry", entry.Name, "until", last.Due)
		rc.requeueAfter(time.Until(last.Due))
		return v, last.err
	}
	return v, nil
}

// awaitVerification returns an error unless v may be written, and notes in v a failure that does not stop that.
func (rc *reconciler) awaitVerification(ctx context.Context, name string, v *version, routes []route.Route) error {
	all := rc.checksOf(name, *v, routes)
	found, done := rc.verify(ctx, name, all)
	previous := rc.record.Versions[name]
	// The record does not say whether a login has ever worked, so an agent that starts asks again.
	known := previous.Digest == v.Digest
	switch {
	case !done && all.includeLogin():
		return task.Errorf(reasons.Verifying, "asking the servers whether they take a login without a token")
	case !done && known:
		v.Unverified = previous.Unverified
	case !done:
		return task.Errorf(reasons.Verifying, "asking the mirrors for the image in verify")
	case found.unusableLogin != "":
		return task.Errorf(reasons.FieldUnsupported, "%s", found.unusableLogin)
	case known, found.fallsBack && (rc.in.StartingUp || !found.imageMissing):
		// A mirror that fails later may come back, so its files stay. A new node gets the same files as
		// the others, if its pulls work without that mirror. So does any node if only a login could not be
		// checked, since the spec has not asked to wait for that server.
		v.Unverified, v.fallsBack = found.failure, found.fallsBack
	case found.failure != "":
		return task.Errorf(reasons.VerifyFailed, "%s", found.failure)
	}
	return nil
}

// checkRegistryConflict returns an error if an earlier entry has one of the entry's registries. The spoke
// gives each registry to one config, but a node keeps the last entry of a config that has become unusable.
// Only names decide, so that restarts and failures do not change the winner.
func (rc *reconciler) checkRegistryConflict(entry task.Entry) error {
	for _, other := range rc.in.Entries {
		for _, theirs := range other.Registries {
			same := func(ours spokev1.Registry) bool { return ours.Name == theirs.Name }
			if other.Name < entry.Name && slices.ContainsFunc(entry.Registries, same) {
				return task.Errorf(reasons.Conflict, "the RegistryConfig %s also has %s on this node, and wins as the first by name; one of the two is kept in an old version, so fix the problem that its status names", other.Name, theirs.Name)
			}
		}
	}
	return nil
}

// render fills in the version's claims. Of several errors it returns one that
// makes the entry unsupported, since no repair of the node would help then.
func (rc *reconciler) render(name string, routes []route.Route, v *version) error {
	var first error
	for _, r := range routes {
		rendering, err := rc.view.Render(r)
		if reasonOf(err) == reasons.ManagedElsewhere {
			rc.release(name, r.Name)
		}
		if first == nil || isUnsupported(err) && !isUnsupported(first) {
			first = err
		}
		for _, claim := range rendering.Claims {
			claim.Owner = name
			v.Claims[r.Name] = append(v.Claims[r.Name], claim)
		}
		if v.unmet = cmp.Or(v.unmet, rendering.Unmet); rendering.Blocked {
			v.blocked = append(v.blocked, r.Name)
		}
		if rendering.Note != "" {
			v.notes = append(v.notes, rendering.Note)
		}
	}
	return first
}

// release leaves a registry to the manager that has taken it over.
func (rc *reconciler) release(name, registry string) {
	claims := rc.record.Versions[name].Claims
	rc.editor.Release(claims[registry])
	delete(claims, registry)
}

// checkSettingConflict returns an error if the version gives a setting two values, or another value than
// an earlier entry does. Entries never share a registry, but they may share a mirror.
func (rc *reconciler) checkSettingConflict(v version) error {
	taken := map[string][]hostfiles.Claim{}
	for _, claim := range claimsOf(rc.admitted) {
		taken[claim.Path] = append(taken[claim.Path], claim)
	}
	for _, claim := range v.claims() {
		if at := slices.IndexFunc(taken[claim.Path], claim.Conflicts); at >= 0 {
			what := claim.Path
			if claim.Setting != nil {
				what = claim.Setting.Key + " in " + what
			}
			return task.Errorf(reasons.SettingConflict, "RegistryConfig %s already gives %s another value, and the runtime can hold only one; make them agree", taken[claim.Path][at].Owner, what)
		}
		taken[claim.Path] = append(taken[claim.Path], claim)
	}
	return nil
}
