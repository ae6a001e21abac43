// Package discovery is the hub's side of the market. Every replica indexes the offers in the
// SpokeReports, answers queries, and relays Contracts between buyers and providers. The hub does not
// account for capacity: the provider alone decides what it can sell.
package discovery

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// index holds the fleet's offers, ready to be filtered.
type index struct {
	mu       sync.RWMutex
	clusters map[string]*cluster
}

// cluster is a Spoke and its offers. Either may be missing.
type cluster struct {
	reach

	exists bool
	labels labels.Set

	reported []hubv1.ReportedOffer
	listings []listing
}

// reach is what a provider's buyers are told of its link.
type reach struct {
	// online is true if the cluster is connected, and not revoked.
	online, lacksTunnel bool
}

func newIndex() *index { return &index{clusters: map[string]*cluster{}} }

// setSpoke reports whether any query's answer may have changed.
func (x *index) setSpoke(spoke *hubv1.Spoke, deleted bool) bool {
	return x.change(spoke.Name, func(c *cluster) bool {
		online := !deleted && !spoke.Spec.Revoked && meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition)
		lacksTunnel := online && meta.IsStatusConditionFalse(spoke.Status.Conditions, hubv1.TunnelOpenCondition)
		// Labels matter even without offers, because a buyer's labels decide what is open to it.
		changed := !maps.Equal(c.labels, spoke.Labels) || ((online != c.online || lacksTunnel != c.lacksTunnel) && len(c.listings) > 0)
		c.exists, c.online, c.lacksTunnel, c.labels = !deleted, online, lacksTunnel, spoke.Labels
		return changed
	})
}

// setReport reports whether any query's answer may have changed.
func (x *index) setReport(report *hubv1.SpokeReport, deleted bool) bool {
	offers := report.Offers
	if deleted {
		offers = nil
	}
	return x.change(report.Name, func(c *cluster) bool {
		if equality.Semantic.DeepEqual(c.reported, offers) {
			return false
		}
		c.reported, c.listings = offers, nil
		for _, reported := range offers {
			c.listings = append(c.listings, newListing(report.Name, reported))
		}
		return true
	})
}

func (x *index) change(name string, f func(*cluster) bool) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	c := x.clusters[name]
	if c == nil {
		c = &cluster{}
		x.clusters[name] = c
	}
	changed := f(c)
	if !c.exists && len(c.reported) == 0 {
		delete(x.clusters, name)
	}
	return changed
}

// lists reports whether a connected provider has this offer open to the buyer.
func (x *index) lists(provider, flavor string, buyer *hubv1.Spoke) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if c := x.clusters[provider]; c != nil && c.online {
		for _, l := range c.listings {
			if l.offer.GetFlavor() == flavor {
				return l.buyers.Matches(labels.Set(buyer.Labels))
			}
		}
	}
	return false
}

// labelsOf returns a Spoke's labels, which must not be modified, and whether
// there is such a Spoke.
func (x *index) labelsOf(name string) (labels.Set, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if c := x.clusters[name]; c != nil {
		return c.labels, c.exists
	}
	return nil, false
}

func (x *index) reachOf(name string) reach {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if c := x.clusters[name]; c != nil {
		return c.reach
	}
	return reach{}
}
