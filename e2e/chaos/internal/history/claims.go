package history

import (
	"fmt"
	"slices"
)

// checkClaims finds each Ready that a node belied, once for each revision and node.
func (p *Policy) checkClaims() []Violation {
	var violations []Violation
	for _, claim := range p.Claims {
		for _, node := range claim.Nodes {
			if !p.belies(claim, node) {
				continue
			}
			message := fmt.Sprintf("%s: Ready at %s while %s had %s", p.Name, claim.Serial, node.Place, node.Serial)
			if p.poisoned(claim.Serial) {
				message = fmt.Sprintf("%s: Ready at %s, which cannot work on %s", p.Name, claim.Serial, node.Place)
			}
			if !slices.ContainsFunc(violations, func(v Violation) bool { return v.Message == message }) {
				violations = append(violations, Violation{At: node.At, Rule: FalseComfort, Message: message})
			}
		}
	}
	return violations
}

// belies reports whether a node should have had the claim's revision, and had
// neither that nor what a later edit gave it.
func (p *Policy) belies(claim Claim, node Sighting) bool {
	versions := p.before(node.At)
	first := slices.IndexFunc(versions, func(v Version) bool { return v.Hub == claim.Hub && v.Serial == claim.Serial })
	if first < 0 {
		return true
	}
	// The hub goes by a restored cluster's last report until it gets another.
	if slices.ContainsFunc(p.Rewinds, func(r Rewind) bool {
		return r.Cluster == node.Place.Cluster && versions[first].At.Before(r.At) && node.At.After(r.Copied)
	}) {
		return false
	}
	for _, v := range versions[first:] {
		if v.withdraws(node.Place.Cluster) || v.Hub != claim.Hub {
			return false
		}
	}
	return p.poisoned(claim.Serial) || node.Serial == 0 ||
		!slices.ContainsFunc(versions[first:], func(v Version) bool { return v.Serial == node.Serial })
}
