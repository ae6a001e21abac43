package registry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hubward/hubward/spoke/agent/registry/fault"
	"github.com/hubward/hubward/spoke/agent/registry/ledger"
	"github.com/hubward/hubward/spoke/agent/registry/route"
	"github.com/hubward/hubward/spoke/agent/task"
)

// setbackTime is how long a version that could not be written is left untried.
// Going back to the previous one changes watched files, which would otherwise
// bring on the next try at once.
const setbackTime = 2 * time.Second

type setback struct {
	digest string
	err    error
	until  time.Time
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
	if err := p.clash(v); err != nil {
		return v, err
	}
	if err := p.ledger.Check(v.claims()); err != nil {
		return v, err
	}
	if s := p.setbacks[entry.Name]; s.digest == v.Digest && time.Now().Before(s.until) {
		p.callAgain(time.Until(s.until))
		return v, s.err
	}
	delete(p.setbacks, entry.Name)

	failure, done := p.verify(ctx, entry.Name, routes)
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
	return v, nil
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
	for _, name := range slices.Sorted(maps.Keys(p.admitted)) {
		for _, claim := range p.admitted[name].claims() {
			taken[claim.Path] = append(taken[claim.Path], claim)
		}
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
