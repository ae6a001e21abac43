package placement

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/names"
)

// Grants are the ClusterGrants of one namespace. They are never modified.
type Grants struct {
	// IDs identifies each grant's version, by the grant's name.
	IDs map[string]string

	selections []*render.Selection
}

// Give reports whether any of the grants selects a spoke.
func (g Grants) Give(spoke *hubv1.Spoke) bool {
	return slices.ContainsFunc(g.selections, func(s *render.Selection) bool { return s.Has(spoke) })
}

func (c *Catalog) setGrant(grant *hubv1.ClusterGrant, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	namespaces := sets.New(grant.Spec.Namespaces...)
	if before := c.grants[grant.Name]; before != nil {
		namespaces.Insert(before.Spec.Namespaces...)
	}
	if c.grants[grant.Name] = grant; deleted {
		delete(c.grants, grant.Name)
	}
	for namespace := range namespaces {
		if next := c.collectGrants(namespace); maps.Equal(next.IDs, c.granted[namespace].IDs) {
			namespaces.Delete(namespace)
		} else if c.granted[namespace] = next; len(next.IDs) == 0 {
			delete(c.granted, namespace)
		}
	}
	for key, policy := range c.policies {
		if namespaces.Has(key.Namespace) {
			c.inputChangedAt[key] = time.Now()
			c.recompile(key, policy.Object)
		}
	}
}

// collectGrants leaves out a grant whose selector does not parse, which is then like a missing
// one. The caller holds mu.
func (c *Catalog) collectGrants(namespace string) Grants {
	found := Grants{IDs: map[string]string{}}
	for name, grant := range c.grants {
		if !slices.Contains(grant.Spec.Namespaces, namespace) {
			continue
		}
		if selection, err := render.Select(&grant.Spec.ClusterSelector, nil); err == nil {
			// With the generation, the confirmation of one narrowing does not cover the same a second time.
			id, _ := names.DigestOfJSON(grant.Spec.ClusterSelector) // It came from JSON.
			found.IDs[name], found.selections = fmt.Sprintf("%d-%s", grant.Generation, id.Short()), append(found.selections, selection)
		}
	}
	return found
}

// GrantsOf returns a namespace's grants.
func (c *Catalog) GrantsOf(namespace string) Grants {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.granted[namespace]
}

// ClusterGrants returns every ClusterGrant, by name.
func (c *Catalog) ClusterGrants() map[string]*hubv1.ClusterGrant {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.grants)
}

// LacksClearedGrant reports whether the policy may have been delivered under a grant that does
// not exist now. That is no evidence of a narrowing: a restore, or kubectl, creates one grant after
// another.
func (c *Catalog) LacksClearedGrant(policy *Policy) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	cleared := policy.Object.GetPolicyStatus().ClearedGrants
	for name := range cleared {
		if c.grants[name] == nil {
			return true
		}
	}
	return len(cleared) == 0
}

// IsGranted reports whether the policy's namespace may use a spoke.
func (p *Policy) IsGranted(spoke *hubv1.Spoke) bool {
	return p.Key.Namespace == "" || p.Grants.Give(spoke)
}

// grantsCleared reports whether the clusters that are not granted may withdraw the policy.
func (p *Policy) grantsCleared() bool {
	return maps.Equal(p.Object.GetPolicyStatus().ClearedGrants, p.Grants.IDs)
}

// MissingGrant returns a cause if the policy asks for clusters, and its namespace has no grant.
func (p *Policy) MissingGrant() *hubv1.Cause {
	spec := p.Object.GetPolicySpec().Placement
	if p.Key.Namespace == "" || len(p.Grants.IDs) > 0 || (spec.ClusterSelector == nil && len(spec.ClusterNames) == 0) {
		return nil
	}
	return &hubv1.Cause{Reason: reasons.NoClusterGrant, Message: fmt.Sprintf(
		"no ClusterGrant gives the namespace %s any cluster, so clusters keep what they have; "+
			"ask the hub's administrator for a ClusterGrant with spec.namespaces: [%[1]s]", p.Key.Namespace)}
}
