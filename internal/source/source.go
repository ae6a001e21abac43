// Package source is what hubs and spokes agree on about the archives of charts and
// artifacts: how one is named, what it may contain, and how it is stored in a cluster.
package source

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Ref says where to fetch an archive.
type Ref struct {
	// URL is a chart's repository, or an artifact's URL.
	URL string

	// Chart and Version are empty for an artifact.
	Chart, Version string

	spokev1.Remote
}

// Of returns the archive that a bundle needs, or nil if it has its manifests inline.
func Of(spec *spokev1.BundleSpec) *Ref {
	switch chart, artifact := spec.Chart, spec.Artifact; {
	case chart != nil:
		return &Ref{URL: strings.TrimRight(chart.Repository, "/"), Chart: chart.Name, Version: chart.Version, Remote: chart.Remote}
	case artifact != nil:
		return &Ref{URL: artifact.URL, Remote: artifact.Remote}
	default:
		return nil
	}
}

// Address names the archive without its digest.
func (r Ref) Address() string {
	if r.Chart == "" {
		return r.URL
	}
	return r.URL + "/" + r.Chart + ":" + r.Version
}

// ID is the key of the archive's Pin. It is a stored format.
func (r Ref) ID() string { return strings.TrimSpace(r.Address() + " " + r.Digest) }

// Pin is the outcome of fetching an archive for one revision of a policy. It is a stored format.
type Pin struct {
	// Digest never changes once it is set.
	Digest string `json:"digest,omitempty"`

	// Error says why the hub does not have the archive.
	Error string `json:"error,omitempty"`
}

// Pins are a revision's pins, by Ref.ID.
type Pins map[string]Pin

// Resolve makes a policy's spec into the one that a cluster gets: it has the archive's
// digest, and no credentials. Delivery renames the Secrets that a spec names, so the
// names that their copies must get are spelt out.
func Resolve(spec *spokev1.BundleSpec, digest string) {
	if spec.Chart != nil {
		spec.Chart.Digest, spec.Chart.CredentialsSecretRef = digest, nil
	}
	if spec.Artifact != nil {
		spec.Artifact.Digest, spec.Artifact.CredentialsSecretRef = digest, nil
	}
	for i := range spec.Secrets {
		spec.Secrets[i].TargetName = cmp.Or(spec.Secrets[i].TargetName, spec.Secrets[i].Name)
	}
}

// Digest returns the digest of an archive.
func Digest(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }
