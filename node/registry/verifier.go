package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
)

const (
	// verifyRetry is the time between two verifications of a failing entry.
	verifyRetry = 5 * time.Second

	// verifyAtOnce bounds the memory that one entry's TLS connections take.
	verifyAtOnce = 4
)

type check struct {
	Probe verify.Probe
	Image route.Image
}

// verify returns why the entry's last verification failed, or "". done is false until the first has ended.
// It uses the files as v would leave them, so that a file which v removes cannot make it succeed.
func (rc *reconciler) verify(ctx context.Context, name string, v version, routes []route.Route) (failure string, done bool) {
	if !slices.ContainsFunc(routes, func(r route.Route) bool { return r.Verify != nil }) {
		return "", true
	}
	admitted := maps.Clone(rc.admitted)
	admitted[name] = v
	files := rc.editor.Preview(claimsOf(rc.versions(admitted)))
	var checks []check
	for _, r := range routes {
		if r.Verify == nil {
			continue
		}
		servers := r.Mirrors
		if len(servers) == 0 {
			servers = r.Servers()
		}
		for _, s := range servers {
			checks = append(checks, check{rc.view.Probe(r, s, files), *r.Verify})
		}
	}
	job := cmp.Or(rc.verifiers[name], &engine.Job[string]{})
	rc.verifiers[name], rc.verifying[name] = job, true
	t := rc.Task
	return job.Poll(ctx, host.Digest(checks), rc.in.Wake, func(ctx context.Context) (string, time.Duration) {
		if failure := t.runChecks(ctx, checks); failure != "" {
			return failure, min(verifyRetry, t.verifyInterval)
		}
		return "", t.verifyInterval
	})
}

// runChecks returns the first failure in the order of the spec.
func (t *Task) runChecks(ctx context.Context, checks []check) string {
	failures := make([]string, len(checks))
	var group errgroup.Group
	group.SetLimit(verifyAtOnce)
	for i, c := range checks {
		group.Go(func() error {
			if err := c.Probe.Fetch(ctx, t.root, c.Image); err != nil {
				failures[i] = fmt.Sprintf("%s: cannot fetch %s from %s: %v", c.Probe.Field, c.Image, c.Probe.URL(), err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return cmp.Or(failures...)
}

// stopVerifiers ends the verifications that this reconcile did not ask about.
func (rc *reconciler) stopVerifiers() {
	for name, job := range rc.verifiers {
		if !rc.verifying[name] {
			job.Stop()
			delete(rc.verifiers, name)
		}
	}
}
