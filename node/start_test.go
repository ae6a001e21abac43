package node

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// firstInput is a task that keeps the first input that it gets.
type firstInput chan task.Input

func (f firstInput) Sync(_ context.Context, in task.Input) task.Outcome {
	select {
	case f <- in:
	default:
	}
	return task.Outcome{}
}

func TestAnAgentThatStartsHoldsAnEntryOnlyIfItsSecretStaysAway(t *testing.T) {
	for name, tc := range map[string]struct {
		delay time.Duration
		held  bool
	}{
		"a slow Secret": {delay: 500 * time.Millisecond},
		"no Secret":     {delay: time.Hour, held: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, inputs := NewWithT(t), make(firstInput, 1)
			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan error)
			opts := Options{
				Config: &rest.Config{Host: serveWithSlowSecret(t, tc.delay)}, NodeName: "node-a", Root: host.Root(t.TempDir()),
				Tasks: map[string]task.Task{spokev1.RegistryConfigKind: inputs},
			}
			go func() { ended <- Run(ctx, opts) }()
			var first task.Input
			g.Eventually(inputs, time.Minute).Should(Receive(&first))
			stop()
			g.Expect(<-ended).To(Succeed())
			g.Expect(first.Entries).To(ConsistOf(HaveField("Hold", tc.held)))
		})
	}
}

// serveWithSlowSecret returns the URL of an API server with one NodeState, whose entry needs the Secret.
func serveWithSlowSecret(t *testing.T, delay time.Duration) string {
	login, agentSecret := spokev1.ReferenceVersion{}, nodestate.AgentSecret{}
	login.Kind, login.Name, login.Version = spokev1.SecretReference, "login", "1"
	agentSecret.Put(login, nil)
	state := spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: "node-a"}}
	state.Spec.Entries = []spokev1.NodeEntry{{Source: spokev1.Source{Kind: spokev1.RegistryConfigKind, Name: "private"}, References: []spokev1.ReferenceVersion{login}}}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method != http.MethodGet || r.URL.Query().Has("watch"):
			w.WriteHeader(http.StatusBadRequest) // The informers fall back on lists.
		case strings.HasSuffix(r.URL.Path, "/nodestates"):
			_ = json.NewEncoder(w).Encode(spokev1.NodeStateList{TypeMeta: metav1.TypeMeta{APIVersion: spokev1.GroupVersion.String(), Kind: "NodeStateList"}, Items: []spokev1.NodeState{state}})
		default:
			select {
			case <-r.Context().Done():
			case <-time.After(delay):
				_ = json.NewEncoder(w).Encode(corev1.SecretList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}, Items: []corev1.Secret{{Data: agentSecret}}})
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}
