// Package view is what a namespace may know of the fleet. The hub's leader builds it, and stores it
// in the namespace's FleetViews. The commands read it for a user who may not list Spokes.
package view

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	appsv1 "k8s.io/api/apps/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/names"
)

const (
	// SubjectLabel is the ID of a policy's key, on the parts that have its revisions.
	SubjectLabel = "hubward.dev/view"

	// FleetSubject is that label's value on the parts that describe the clusters.
	FleetSubject = "fleet"

	// LeaseName is that of the Lease which the hub's leader renews beside a view.
	LeaseName = "hubward-view"

	// partBytes is how much JSON fills a part. One item that is larger has a part to itself.
	partBytes = 700 << 10

	// maxUnpackedBytes is more than any item can have.
	maxUnpackedBytes = 8 << 20
)

// Item has one of its fields. A part is a stream of items.
type Item struct {
	Brake     *rollout.Brake             `json:"brake,omitempty"`
	Grant     *hubv1.ClusterGrant        `json:"grant,omitempty"`
	Window    *hubv1.MaintenanceWindow   `json:"window,omitempty"`
	Contract  *hubv1.Contract            `json:"contract,omitempty"`
	Tombstone *hubv1.Tombstone           `json:"tombstone,omitempty"`
	Shared    *render.SharedKey          `json:"shared,omitempty"`
	Cluster   *Cluster                   `json:"cluster,omitempty"`
	Revision  *appsv1.ControllerRevision `json:"revision,omitempty"`
}

// Cluster is a Spoke, with a report of the namespace's objects alone.
type Cluster struct {
	Spoke  *hubv1.Spoke       `json:"spoke"`
	Report *hubv1.SpokeReport `json:"report,omitempty"`

	// Current names, by the ID of an object's key, the revision whose present content the cluster has.
	// Only the hub can tell that from a hash, which covers Secrets and a key.
	Current map[names.Digest]string `json:"current,omitempty"`
}

// Part is the content of one FleetView.
type Part []byte

// Split encodes items, in as few parts as will hold them.
func Split(items []Item) (parts []Part, _ error) {
	var filling bytes.Buffer // Unlike append, it doubles its room.
	for _, item := range items {
		data, err := json.Marshal(item)
		if err != nil {
			return nil, fmt.Errorf("encoding a view: %w", err)
		}
		if filling.Len() > 0 && filling.Len()+len(data) > partBytes {
			parts = append(parts, bytes.Clone(filling.Bytes()))
			filling.Reset()
		}
		filling.Write(data)
	}
	if filling.Len() > 0 {
		parts = append(parts, filling.Bytes())
	}
	return parts, nil
}

// Digest identifies the part's content.
func (p Part) Digest() string { return names.DigestOf(p).String() }

// Pack returns the part as a FleetView holds it.
func (p Part) Pack() ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := compressor.Write(p)
	err = errors.Join(err, compressor.Close())
	return packed.Bytes(), err
}

// Unpack returns the items of some FleetViews.
func Unpack(views ...hubv1.FleetView) (items []Item, _ error) {
	for _, v := range views {
		reader, err := gzip.NewReader(bytes.NewReader(v.Packed))
		for decoder := json.NewDecoder(io.LimitReader(reader, maxUnpackedBytes)); err == nil; {
			var item Item
			if err = decoder.Decode(&item); err == nil {
				items = append(items, item)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("unpacking the FleetView %s/%s; use the version of hubward that the hub has: %w", v.Namespace, v.Name, err)
		}
	}
	return items, nil
}
