package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/fault"
	"github.com/hubward/hubward/node/registry/ledger"
	"github.com/hubward/hubward/node/task"
)

// lookAgain is how soon a change that no file shows is noticed, such as a
// runtime that was restarted with other flags.
const lookAgain = 10 * time.Second

// pass is one look at the node, and the changes that follow from it.
type pass struct {
	*Task
	in   task.Input
	view engine.View

	// An entry that is not on hold is either admitted or refused.
	admitted  map[string]version
	refused   map[string]error
	verifying map[string]bool

	// leftover is that of the last Apply.
	leftover error

	out task.Outcome
}

// run reports again if the engine's own claims have changed.
func (p *pass) run(ctx context.Context) (out task.Outcome, again bool) {
	p.admitted, p.refused, p.verifying = map[string]version{}, map[string]error{}, map[string]bool{}
	for _, entry := range p.in.Entries {
		if entry.Hold {
			continue
		}
		if v, err := p.admit(ctx, entry); err != nil {
			p.refuse(entry.Name, v, err)
		} else {
			p.admitted[entry.Name] = v
		}
	}
	p.stopVerifiers()

	// A loss goes on record before the ledger forgets the evidence for it. If that
	// fails, so does the save in report.
	p.dropOwnOriginals()
	_ = p.store.Save(*p.record)
	claims, failures := p.write()
	p.dropOwnOriginals()

	unseen, generation := p.ledger.Unseen()
	activation := p.view.Activate(ctx, engine.Written{Claims: claims, Own: p.record.Own, Unseen: len(unseen) > 0, Generation: generation})
	again = ledger.Digest(activation.Own) != ledger.Digest(p.record.Own)
	p.record.Own = activation.Own
	if again {
		_, failures = p.write()
		activation.Err = cmp.Or(activation.Err, fault.Reloading.Errorf("the runtime has yet to see the last change"))
	} else if activation.Err == nil {
		activation.Err = p.ledger.Seen()
	}
	// The engine's own claims have no owner, and matter to all.
	activation.Err = cmp.Or(failures[""], activation.Err)

	p.report(failures, activation.Err, unseen)
	p.out.Changes = p.changes()
	p.out.WantsRuntimeRestart = activation.WantsRestart
	p.callAgain(activation.After)
	p.watch()
	return p.out, again
}

func (p *pass) refuse(name string, v version, err error) {
	if previous := p.record.Versions[name]; len(previous.Claims) > 0 && previous.Digest != v.Digest {
		err = fmt.Errorf("%w; the previous version stays in place", err)
	}
	p.refused[name] = err
	delete(p.admitted, name)
}

// write makes the files match. An entry whose new version cannot be written
// whole goes back to its previous one.
func (p *pass) write() ([]ledger.Claim, map[string]error) {
	for {
		versions := p.versions(p.admitted)
		claims := claimsOf(versions)
		report := p.ledger.Apply(slices.Concat(claims, p.record.Own))
		p.out.Repairs, p.out.Watch = append(p.out.Repairs, report.Repairs...), report.Watch
		p.leftover = report.Leftover
		if report.Unsettled {
			p.callAgain(ledger.SettleTime)
		}
		settled := true
		for name, err := range report.Failures {
			if v, ok := p.admitted[name]; ok && v.Digest != p.record.Versions[name].Digest && fault.Of(err) != fault.Reloading {
				p.setbacks[name] = p.setbacks[name].next(v.Digest, err)
				p.refuse(name, v, err)
				settled = false
			}
		}
		if settled {
			p.record.Versions = versions
			return claims, report.Failures
		}
	}
}

// versions returns what each entry should have on the node: the admitted
// version, or else as much of its last good one as no other entry has taken.
func (p *pass) versions(admitted map[string]version) map[string]version {
	versions := maps.Clone(admitted)
	for _, name := range slices.Sorted(maps.Keys(p.record.Versions)) {
		if _, ok := versions[name]; ok {
			continue
		}
		var kept version
		if p.wanted(name) {
			kept = p.record.Versions[name]
			kept.Claims = maps.Clone(kept.Claims)
			maps.DeleteFunc(kept.Claims, func(registry string, claims []ledger.Claim) bool { return taken(versions, registry, claims) })
			if len(kept.Claims) < len(p.record.Versions[name].Claims) {
				// What was taken must be proved again before it comes back.
				kept.Digest = ""
			}
		}
		versions[name] = kept
	}
	return versions
}

func taken(versions map[string]version, registry string, claims []ledger.Claim) bool {
	for _, v := range versions {
		if _, ok := v.Claims[registry]; ok {
			return true
		}
		if slices.ContainsFunc(v.claims(), func(c ledger.Claim) bool { return slices.ContainsFunc(claims, c.Clashes) }) {
			return true
		}
	}
	return false
}

func (p *pass) wanted(name string) bool {
	return slices.ContainsFunc(p.in.Entries, func(e task.Entry) bool { return e.Name == name })
}

func (p *pass) report(failures map[string]error, inactive error, unseen []string) {
	// While the runtime reloads for one entry, or fails to, the others are still in effect.
	activation := func(name string) error {
		if (len(unseen) > 0 || fault.Of(inactive) == fault.Reloading) && !slices.Contains(unseen, name) {
			return nil
		}
		return inactive
	}
	p.out.Results = map[string]task.Result{}
	withdrawn := slices.DeleteFunc(slices.AppendSeq(p.in.Names(), maps.Keys(p.record.Versions)), p.wanted)
	for _, name := range withdrawn {
		// The agent may be removed once no result is left, so the last entry to go
		// also answers for the engine's own claims.
		held := p.ledger.Holds(name) || len(p.in.Entries) == 0 && p.ledger.Holds("")
		if err := cmp.Or(failures[name], inactive); err != nil && held {
			p.out.Results[name] = fault.Result(fmt.Errorf("undoing it: %w", err))
		} else {
			delete(p.record.Versions, name)
			delete(p.setbacks, name)
		}
	}
	unsaved := cmp.Or(p.store.Save(*p.record), p.leftover)
	p.reportLeftovers(withdrawn, unsaved, inactive)

	for name, err := range p.refused {
		// A previous version that cannot be kept in place is worse than a wait.
		if fault.Result(err).State != spokev1.StateFailed {
			err = cmp.Or(failures[name], err)
		}
		p.out.Results[name] = fault.Result(err)
	}
	for name, v := range p.admitted {
		delete(p.setbacks, name)
		err := cmp.Or(failures[name], unsaved, activation(name))
		if err == nil && v.Unverified != "" {
			err = fault.VerifyFailed.Errorf("%s", v.Unverified)
		}
		if err != nil {
			p.out.Results[name] = fault.Result(err)
		} else {
			p.out.Results[name] = task.Result{State: spokev1.StateReady, Reason: "Applied", Message: strings.Join(v.notes[:min(len(v.notes), 3)], "; ")}
		}
	}
	p.reportLosses()
}

// reportLeftovers fails the withdrawn entries while the records, which hold their
// credentials, cannot be written, or anything else of theirs is left.
func (p *pass) reportLeftovers(withdrawn []string, unsaved, inactive error) {
	if len(p.in.Entries) == 0 && inactive != nil && fault.Of(inactive) == fault.WriteFailed {
		unsaved = cmp.Or(unsaved, inactive)
	}
	for _, name := range withdrawn {
		if _, reported := p.out.Results[name]; !reported && unsaved != nil {
			p.out.Results[name] = fault.Result(fmt.Errorf("undoing it: %w", unsaved))
		}
	}
}

// reportLosses yields to other failures, and to work that is under way.
func (p *pass) reportLosses() {
	for name := range p.record.Lost.Entries {
		if state := p.out.Results[name].State; state != spokev1.StateFailed && state != spokev1.StateProgressing {
			p.out.Results[name] = p.record.Lost.Result(name, "a withdrawal only removes Hubward's own settings, so put yours back by hand after it")
		}
	}
}

func (p *pass) watch() {
	if len(p.in.Entries)+len(p.record.Versions) == 0 {
		return
	}
	p.callAgain(lookAgain)
	p.out.Watch = append(p.out.Watch, p.store.Paths()...)
	for _, name := range p.view.Reads() {
		if resolved, err := p.root.Path(name); err == nil {
			p.out.Watch = append(p.out.Watch, resolved)
		}
	}
	slices.Sort(p.out.Watch)
	p.out.Watch = slices.Compact(p.out.Watch)
}

func (p *pass) callAgain(after time.Duration) {
	if after > 0 && (p.out.After == 0 || after < p.out.After) {
		p.out.After = after
	}
}
