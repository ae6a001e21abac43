package upgrade

import (
	"fmt"
	"slices"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

// maxTries bounds the attempts for one request, when each fails for what may be another's fault.
const maxTries = 3

// facts are what a cluster that allows upgrades knows of itself.
type facts struct {
	// all are its SpokeUpgrades.
	all []spokev1.SpokeUpgrade

	last  attempt.Attempt
	links linkStates

	// running is the version of this process, and installed that of the Helm release.
	running, installed string

	chartRevision string
}

// request changes whenever a SpokeUpgrade is created, edited or deleted.
func (f facts) request() string {
	generations := make([]string, len(f.all))
	for i, u := range f.all {
		generations[i] = fmt.Sprint(u.UID, "/", u.Generation)
	}
	slices.Sort(generations)
	return names.DigestOf(fmt.Sprint(generations)).String()
}

// decision is a SpokeUpgrade's status. Upgraded is Ready, Upgrading is Reconciling, and any other reason is Stalled.
type decision struct {
	reason, message string

	// try is the number of an attempt to begin, or zero.
	try int
}

func because(reason, format string, args ...any) decision {
	return decision{reason: reason, message: fmt.Sprintf(format, args...)}
}

func decide(u *spokev1.SpokeUpgrade, f facts) decision {
	version, last := u.Spec.Version, f.last
	if last.Running() {
		return progress(version, last)
	}
	if last.Request != f.request() || (last.Phase == attempt.Refused && last.ChartRevision != f.chartRevision) {
		last = attempt.Attempt{}
	}
	reached := u.Status.ReachedGeneration == u.Generation || last.Phase == attempt.Succeeded
	_, offline := f.links.check(home)
	rival := slices.IndexFunc(f.all, func(other spokev1.SpokeUpgrade) bool { return other.Spec.Version != version })

	switch there := f.running == version && f.installed == version; {
	case there && (reached || offline == ""):
		return because(reasons.Upgraded, "the spoke runs %s", version)
	case there:
		return because(reasons.Upgrading, "the spoke runs %s, but %s", version, offline)
	case reached:
		return because(reasons.VersionChanged, "the cluster had %s, and its owner has since installed %s", version, f.installed)
	case rival >= 0:
		return because(reasons.Conflict, "the SpokeUpgrade %s asks for %s; let only one policy select this cluster", f.all[rival].Name, f.all[rival].Spec.Version)
	default:
		return next(version, last, f)
	}
}

// next decides whether to begin an attempt. last is the zero value unless it was for the same request.
func next(version string, last attempt.Attempt, f facts) decision {
	_, offline := f.links.check(append([]string{home}, last.Clusters...)...)
	switch failed := last.Phase == attempt.Failed; {
	case last.Phase == attempt.Refused:
		return because(reasons.UpgradeRefused, "%s", last.Cause)
	case failed && (!last.Inconclusive || last.Try >= maxTries):
		return because(reasons.UpgradeFailed, "the cluster is on %s, since the upgrade to %s failed: %s", f.running, version, last.Cause)
	case f.running != f.installed:
		return because(reasons.Upgrading, "waiting for the release's own version, %s, to replace the spoke %s", f.installed, f.running)
	case failed && offline != "":
		return because(reasons.Upgrading, "the upgrade to %s failed, and will be tried again, since %s has a problem too: %s", version, f.running, offline)
	case offline != "":
		return because(reasons.Upgrading, "the upgrade to %s waits, since %s", version, offline)
	default:
		return decision{reason: reasons.Upgrading, message: "beginning the upgrade to " + version, try: last.Try + 1}
	}
}

// progress describes a running attempt.
func progress(version string, a attempt.Attempt) decision {
	var d decision
	switch a.Phase {
	case attempt.Pending:
		d = because(reasons.Upgrading, "waiting for the Job %s to start", a.JobName(attempt.UpgradeTask))
	case attempt.Preparing:
		d = because(reasons.Upgrading, "pulling %s, and checking its chart", a.Version)
	case attempt.RollingBack:
		d = because(reasons.Upgrading, "going back to %s, since the upgrade to %s failed: %s", attempt.Tag(a.Image), a.Version, a.Cause)
	default:
		d = because(reasons.Upgrading, "upgrading to %s, which must stay connected for %s", a.Version, a.Settle.Duration)
	}
	if a.Version != version {
		d.message = "an earlier upgrade must end first: " + d.message
	}
	if a.Error != "" {
		d.message = fmt.Sprintf("the Job %s keeps trying: %s; %s", a.JobName(attempt.UpgradeTask), a.Error, d.message)
	}
	return d
}
