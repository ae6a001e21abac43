package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

const (
	// A failing entry is verified again after verifyRetry, and then ever more rarely, up to
	// maxVerifyIntervals times the interval of a working one.
	verifyRetry        = 5 * time.Second
	maxVerifyIntervals = 5

	// verifyAtOnce bounds the memory that one entry's TLS connections take.
	verifyAtOnce = 4
)

// check is what one server is asked.
type check struct {
	Probe verify.Probe

	// Image, if set, must be served.
	Image *route.Image

	// Login asks whether the server takes its login in the only form in which the runtime sends it.
	Login bool
}

// checks are those of one entry.
type checks struct {
	Checks []check

	// Sources has, for each route, the fields of the servers that can serve a whole pull.
	Sources [][]string
}

// verification is the outcome of an entry's checks. Its texts are empty if all is well.
type verification struct {
	// failure is the first in the order of the spec. fallsBack is true if each route has another source.
	failure   string
	fallsBack bool

	// imageMissing is true if a server that was asked for the image in verify has failed.
	imageMissing bool

	// unusableLogin is about a server to which the runtime cannot log in.
	unusableLogin string
}

// checksOf uses the files as v would leave them, so that a file which v removes cannot make a check succeed.
func (rc *reconciler) checksOf(name string, v version, routes []route.Route) (all checks) {
	admitted := maps.Clone(rc.admitted)
	admitted[name] = v
	files := rc.editor.Preview(claimsOf(rc.versions(admitted)))
	for _, r := range routes {
		var sources []string
		for _, s := range r.Servers() {
			isRegistry := s.Field == r.Upstream.Field
			if isRegistry && slices.Contains(v.blocked, r.Name) {
				continue
			}
			if isRegistry || s.ServesWholePulls() {
				sources = append(sources, s.Field)
			}
			var c check
			if !isRegistry || len(r.Mirrors) == 0 {
				c.Image = r.Verify
			}
			if c.Image == nil && s.Login == nil {
				continue
			}
			c.Probe = rc.view.Probe(r, s, files)
			if c.Login = s.Login != nil && c.Probe.AnonymousTokens != ""; c.Login || c.Image != nil {
				all.Checks = append(all.Checks, c)
			}
		}
		if len(sources) > 0 || len(r.Mirrors) > 0 {
			all.Sources = append(all.Sources, sources)
		}
	}
	return all
}

func (all checks) includeLogin() bool {
	return slices.ContainsFunc(all.Checks, func(c check) bool { return c.Login })
}

// verify returns the outcome of the entry's last verification. done is false until the first has ended.
func (rc *reconciler) verify(ctx context.Context, name string, all checks) (_ verification, done bool) {
	if len(all.Checks) == 0 {
		return verification{}, true
	}
	job := cmp.Or(rc.verifiers[name], &engine.Job[verification]{})
	rc.verifiers[name], rc.verifying[name] = job, true
	t := rc.Task
	var failures int32
	return job.Poll(ctx, host.Digest(all), rc.in.Wake, func(ctx context.Context) (verification, time.Duration) {
		found := t.runChecks(ctx, all)
		if failures++; found.failure == "" {
			failures = 0
		}
		return found, verifyDelay(t.verifyInterval, failures)
	})
}

// verifyDelay returns the time until the next verification, after that many failures in a row.
func verifyDelay(interval time.Duration, failures int32) time.Duration {
	if failures == 0 {
		return interval
	}
	return task.Backoff[time.Duration]{First: min(verifyRetry, interval), Max: maxVerifyIntervals * interval}.Delay(failures)
}

func (t *Task) runChecks(ctx context.Context, all checks) (found verification) {
	errs := make([]error, len(all.Checks))
	var group errgroup.Group
	group.SetLimit(verifyAtOnce)
	for i, c := range all.Checks {
		group.Go(func() error {
			errs[i] = c.run(ctx, t.root)
			return nil
		})
	}
	_ = group.Wait()

	var failed []string
	for i, c := range all.Checks {
		if errors.Is(errs[i], verify.ErrWantsToken) {
			found.unusableLogin = cmp.Or(found.unusableLogin,
				fmt.Sprintf("%s.credentialsSecretRef: %s wants a bearer token; %s", c.Probe.Field, c.Probe.URL(), c.Probe.AnonymousTokens))
		} else if errs[i] != nil {
			found.failure, failed = cmp.Or(found.failure, errs[i].Error()), append(failed, c.Probe.Field)
			found.imageMissing = found.imageMissing || c.Image != nil
		}
	}
	works := func(field string) bool { return !slices.Contains(failed, field) }
	found.fallsBack = found.failure != "" && !slices.ContainsFunc(all.Sources, func(fields []string) bool { return !slices.ContainsFunc(fields, works) })
	return found
}

func (c check) run(ctx context.Context, root host.Root) error {
	p := c.Probe
	if c.Login {
		if err := p.CheckLogin(ctx, root, c.Image); err != nil {
			return fmt.Errorf("%s: cannot ask %s whether it takes a login without a token: %w", p.Field, p.URL(), err)
		}
	}
	if c.Image != nil {
		if err := p.Fetch(ctx, root, *c.Image); err != nil {
			return fmt.Errorf("%s: cannot fetch %s from %s: %w", p.Field, c.Image, p.URL(), err)
		}
	}
	return nil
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
