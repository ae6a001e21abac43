package placement

import (
	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// DigestKeyItem is where the Secret names.DigestKeySecret has the key. It is a stored
// format.
const DigestKeyItem = "key"

// SetDigestKey sets the key for the hashes that cover Secrets and ConfigMaps.
func (c *Catalog) SetDigestKey(key []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared.SetDigestKey(key) {
		c.rerender((*render.Renderer).ForgetAll)
	}
}

// rekey migrates the records of format version 1, whose hashes had no key. If a
// spoke holds exactly what some revision gives, under such a hash, rekey returns the
// same content under the keyed one. That changes nothing on the cluster, so it is
// safe even where the cluster is to keep what it has.
func (p *Policy) rekey(spoke *hubv1.Spoke, observed rollout.Observed) *linkv1.Apply {
	if !observed.Exists || p.Plan == nil {
		return nil
	}
	for revision, renderer := range p.renderers {
		result := renderer.Check(spoke)
		hash := result.Hash
		switch {
		case result.UnkeyedHash == 0:
			continue
		case observed.Hash == result.UnkeyedHash: // It was delivered before the policy had stages.
		case observed.Hash == p.Plan.Stamp(revision, result.UnkeyedHash, observed):
			hash = p.Plan.Stamp(revision, hash, observed)
		default:
			continue
		}
		if apply, fault := renderer.Render(spoke); fault == nil {
			apply.Key, apply.Hash = wire.Key(p.Key), hash
			return apply
		}
	}
	return nil
}
