// Package attempt is what a spoke and the Jobs that upgrade it agree on. They are of different
// versions, so all of it is a stored format.
package attempt

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Name is that of the Record's ConfigMap, and of the chart's PodTemplate, ServiceAccount and binding.
const Name = "hubward-spoke-upgrade"

// The keys of the ConfigMap.
const (
	attemptKey = "attempt"
	linkKey    = "link"
	chartKey   = "chart.tgz"
)

// Phase is how far an attempt has got.
type Phase string

// The phases. The release changes only in Upgrading and RollingBack.
const (
	Pending     Phase = "Pending"
	Preparing   Phase = "Preparing"
	Upgrading   Phase = "Upgrading"
	RollingBack Phase = "RollingBack"

	Succeeded Phase = "Succeeded"
	Refused   Phase = "Refused"
	Failed    Phase = "Failed"
)

// Attempt is one try to upgrade. The spoke writes it once, and then only its Job does.
type Attempt struct {
	ID string `json:"id"`

	// Request identifies the SpokeUpgrades and their generations. Try counts the attempts for it.
	Request string `json:"request"`
	Try     int    `json:"try"`

	Version string          `json:"version"`
	Timeout metav1.Duration `json:"timeout"`
	Settle  metav1.Duration `json:"settle"`

	// Image is that of the spoke which began the attempt. The Job runs it, since it is known to start.
	Image string `json:"image"`

	// Clusters are those which that spoke had connected, each as provider.Cluster's Source.
	Clusters []string `json:"clusters"`

	// ChartRevision is the PodTemplate's RevisionAnnotation at the beginning.
	ChartRevision string `json:"chartRevision"`

	Phase Phase `json:"phase"`

	// Base is the Helm revision to go back to.
	Base int `json:"base,omitempty"`

	// Deadline is when the new spoke must work, however often the Job's pod is replaced.
	Deadline metav1.Time `json:"deadline,omitzero"`

	// Cause says why the attempt was refused or has failed.
	Cause string `json:"cause,omitempty"`

	// Inconclusive is true if the version may not be to blame for that.
	Inconclusive bool `json:"inconclusive,omitempty"`

	// Error is what last stopped the Job in this phase. The Job tries again.
	Error string `json:"error,omitempty"`
}

// Running reports whether a Job has work to do. It is false for the zero value.
func (a Attempt) Running() bool {
	return a.Phase == Pending || a.Phase == Preparing || a.Phase == Upgrading || a.Phase == RollingBack
}

// Link is what the spoke that leads says of itself, while an attempt is running.
type Link struct {
	Version string `json:"version"`

	// Problem names one of the attempt's clusters that is not connected, and the cause.
	Problem string `json:"problem,omitempty"`

	// Settled is true once all have stayed connected for the attempt's Settle.
	Settled bool `json:"settled,omitempty"`
}

// Record is the cluster's latest attempt. Only one runs at a time.
type Record struct {
	Attempt Attempt
	Link    Link

	// Chart is the new version's packaged chart, while the Job needs it.
	Chart []byte

	stored *corev1.ConfigMap
}

// Load returns the record, which is empty before the first attempt.
func Load(ctx context.Context, c client.Reader, namespace string) (*Record, error) {
	r := &Record{stored: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Name}}}
	if err := c.Get(ctx, client.ObjectKeyFromObject(r.stored), r.stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s: %w", Name, err)
	}
	for key, into := range map[string]any{attemptKey: &r.Attempt, linkKey: &r.Link} {
		if data, found := r.stored.Data[key]; found {
			if err := json.Unmarshal([]byte(data), into); err != nil {
				return nil, fmt.Errorf("the key %s of the ConfigMap %s: %w; delete the ConfigMap", key, Name, err)
			}
		}
	}
	r.Chart = r.stored.BinaryData[chartKey]
	return r, nil
}

// Begin replaces the record with a new attempt, and saves it. It lasts as long as the template.
func (r *Record) Begin(ctx context.Context, c client.Writer, a Attempt, template *corev1.PodTemplate) error {
	r.Attempt, r.Link, r.Chart = a, Link{}, nil
	r.stored.OwnerReferences = ownedBy(template)
	return r.Save(ctx, c)
}

// Save fails with a conflict if the ConfigMap has changed since Load.
func (r *Record) Save(ctx context.Context, c client.Writer) (err error) {
	r.stored.Data, r.stored.BinaryData = map[string]string{}, nil
	for key, value := range map[string]any{attemptKey: r.Attempt, linkKey: r.Link} {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		r.stored.Data[key] = string(data)
	}
	if len(r.Chart) > 0 {
		r.stored.BinaryData = map[string][]byte{chartKey: r.Chart}
	}
	if r.stored.ResourceVersion == "" {
		err = c.Create(ctx, r.stored)
	} else {
		err = c.Update(ctx, r.stored)
	}
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s: %w", Name, err)
	}
	return nil
}
