package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/fault"
	"github.com/hubward/hubward/node/registry/ledger"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

const firstSetback, longestSetback = 2 * time.Second, 2 * time.Minute

// setback leaves a version that could not be written untried, for twice as long
// each time: writing a part of it and going back may cost the runtime a reload.
type setback struct {
	digest string
	err    error
	length time.Duration
	until  time.Time
}

func (s setback) next(digest string, err error) setback {
	length := firstSetback
	if s.digest == digest {
		length = min(2*s.length, longestSetback)
	}
	return setback{digest, err, length, time.Now().Add(length)}
}

// admit returns the entry's version if it may be written, and changes no file.
func (p *pass) admit(ctx context.Context, entry task.Entry) (version, error) {
	routes, err := route.Resolve(entry)
	if err != nil {
		return version{}, err
	}
	v := version{Digest: ledger.Digest(routes), Claims: map[string][]ledger.Claim{}}
	if err := p.render(entry.Name, routes, &v); err != nil {
		return v, err
	}
	if err := cmp.Or(p.rival(entry), p.clash(v)); err != nil {
		return v, err
	}
	if err := p.ledger.Check(v.claims()); err != nil {
		return v, err
	}

	failure, done := p.verify(ctx, entry.Name, v, routes)
	previous := p.record.Versions[entry.Name]
	switch {
	case previous.Digest == v.Digest && !done:
		v.Unverified = previous.Unverified
	case previous.Digest == v.Digest:
		// A mirror that fails later may come back, so its files stay.
		v.Unverified = failure
	case !done:
		return v, fault.Verifying.Errorf("asking the mirrors for the image in verify")
	case failure != "":
		return v, fault.VerifyFailed.Errorf("%s", failure)
	}
	if s := p.setbacks[entry.Name]; s.digest == v.Digest && time.Now().Before(s.until) {
		p.callAgain(time.Until(s.until))
		return v, s.err
	}
	return v, nil
}

// rival returns an error if an earlier entry names one of the entry's registries.
// The cluster gives each to one config, but leaves a node the last entry of a
// config that has become unusable. Names alone decide, so that no restart or
// failure moves a registry back and forth.
func (p *pass) rival(entry task.Entry) error {
	for _, other := range p.in.Entries {
		for _, theirs := range other.Registries {
			same := func(ours spokev1.Registry) bool { return ours.Name == theirs.Name }
			if other.Name < entry.Name && slices.ContainsFunc(entry.Registries, same) {
				return fault.Conflict.Errorf("the RegistryConfig %s also has %s on this node, and wins as the first by name; one of the two is kept in an old version, so fix the problem that its status names", other.Name, theirs.Name)
			}
		}
	}
	return nil
}

// render fills in the version's claims. Of several errors it returns one that
// makes the entry unsupported, since no repair of the node would help then.
func (p *pass) render(name string, routes []route.Route, v *version) error {
	var first error
	for _, r := range routes {
		rendering, err := p.view.Render(r)
		if fault.Of(err) == fault.ManagedElsewhere {
			p.cede(name, r.Name)
		}
		if first == nil || fault.Unsupported(err) && !fault.Unsupported(first) {
			first = err
		}
		for _, claim := range rendering.Claims {
			claim.Owner = name
			v.Claims[r.Name] = append(v.Claims[r.Name], claim)
		}
		if rendering.Note != "" {
			v.notes = append(v.notes, rendering.Note)
		}
	}
	return first
}

// cede leaves a registry to the manager that has taken it over.
func (p *pass) cede(name, registry string) {
	claims := p.record.Versions[name].Claims
	p.ledger.Cede(claims[registry])
	delete(claims, registry)
}

// clash returns an error if the version needs a setting that it, or an entry
// before it, needs otherwise. Registries never overlap, but their mirrors may.
func (p *pass) clash(v version) error {
	taken := map[string][]ledger.Claim{}
	for _, claim := range claimsOf(p.admitted) {
		taken[claim.Path] = append(taken[claim.Path], claim)
	}
	for _, claim := range v.claims() {
		if at := slices.IndexFunc(taken[claim.Path], claim.Clashes); at >= 0 {
			what := claim.Path
			if claim.Setting != nil {
				what = claim.Setting.Key + " in " + what
			}
			return fault.SettingConflict.Errorf("RegistryConfig %s already gives %s another value, and the runtime can hold only one; make them agree", taken[claim.Path][at].Owner, what)
		}
		taken[claim.Path] = append(taken[claim.Path], claim)
	}
	return nil
}
