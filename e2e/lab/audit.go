package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// The users that make requests on a lab cluster.
const (
	AdminUser = "admin"
	HubUser   = "system:serviceaccount:" + HubNamespace + ":" + hubName
	SpokeUser = "system:serviceaccount:" + SpokeNamespace + ":" + spokeName
	AgentUser = "system:serviceaccount:" + AgentNamespace + ":" + agentName
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: [system:apiserver]
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
`

// Write is a request to change something, whether or not it did.
type Write struct {
	Verb string
	// Resource is a plural with any subresource, such as nodestates/status.
	Resource        string
	Namespace, Name string
	// Code is the HTTP status of the answer.
	Code int32
}

// Writes is a list of requests, oldest first.
type Writes []Write

// Except drops the requests for some resources, such as leases.
func (w Writes) Except(resources ...string) Writes {
	return slices.DeleteFunc(slices.Clone(w), func(write Write) bool { return slices.Contains(resources, write.Resource) })
}

// WritesSince returns the write requests that a user has made since a moment,
// from the API server's audit log. A request gets there just after its answer.
func (c *Cluster) WritesSince(since time.Time, user string) (Writes, error) {
	// The rotated log, audit-<time>.log, sorts before the current one.
	logs, err := filepath.Glob(c.path("audit*.log"))
	if err != nil {
		return nil, err
	}
	var writes Writes
	for _, log := range logs {
		data, err := os.ReadFile(log)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(user)) {
				continue
			}
			var event auditv1.Event
			if err := json.Unmarshal(line, &event); err != nil {
				return nil, fmt.Errorf("reading %s: %w", log, err)
			}
			if event.ImpersonatedUser != nil {
				event.User = *event.ImpersonatedUser
			}
			if ref := event.ObjectRef; ref != nil && event.User.Username == user && !event.RequestReceivedTimestamp.Time.Before(since) {
				writes = append(writes, Write{
					Verb:      event.Verb,
					Resource:  path.Join(ref.Resource, ref.Subresource),
					Namespace: ref.Namespace,
					Name:      ref.Name,
					Code:      event.ResponseStatus.Code,
				})
			}
		}
	}
	return writes, nil
}
