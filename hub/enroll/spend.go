package enroll

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

const spendTimeout = 30 * time.Second

// conflictBackoff retries for long enough to get past other replicas' writes to a token that a fleet
// shares.
var conflictBackoff = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.3, Jitter: 1, Steps: 20}

// spender records the uses of tokens. All enrolments that wait for one token share a write, so that a
// fleet which enrols at once causes few conflicts.
type spender struct {
	cache client.Reader
	api   client.Client

	// waiting has an entry for each token that is being written.
	mu      sync.Mutex
	waiting map[string][]*use
}

// use is one request for a use of a token.
type use struct {
	req    request
	secret string
	err    error
	done   chan struct{}
}

// spend binds one use of the token to the request's name and key.
func (s *spender) spend(ctx context.Context, token *hubv1.JoinToken, req request) error {
	u := &use{req: req, secret: token.Spec.SecretSHA256, done: make(chan struct{})}
	s.mu.Lock()
	queue, writing := s.waiting[token.Name]
	s.waiting[token.Name] = append(queue, u)
	s.mu.Unlock()
	if !writing {
		go s.serve(context.WithoutCancel(ctx), token.Name)
	}
	select {
	case <-u.done:
		return u.err
	case <-ctx.Done():
		return fmt.Errorf("recording the JoinToken's use: %w", context.Cause(ctx))
	}
}

// serve writes one token until nobody waits for it.
func (s *spender) serve(ctx context.Context, name string) {
	for batch := s.take(name); len(batch) > 0; batch = s.take(name) {
		ctx, cancel := context.WithTimeout(ctx, spendTimeout)
		err := retry.RetryOnConflict(conflictBackoff, func() error { return s.write(ctx, name, batch) })
		cancel()
		for _, u := range batch {
			if err != nil {
				u.err = fmt.Errorf("recording the JoinToken's use: %w", err)
			}
			close(u.done)
		}
	}
}

func (s *spender) take(name string) []*use {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := s.waiting[name]
	if s.waiting[name] = nil; len(batch) == 0 {
		delete(s.waiting, name)
	}
	return batch
}

func (s *spender) write(ctx context.Context, name string, batch []*use) error {
	token := &hubv1.JoinToken{}
	if err := s.api.Get(ctx, client.ObjectKey{Name: name}, token); err != nil {
		return err
	}
	var enrolled hubv1.SpokeList
	if err := s.cache.List(ctx, &enrolled, client.MatchingFields{byToken: tokenID(token)}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	before := len(token.Status.Uses)
	grant(token, enrolled.Items, batch, time.Now())
	if len(token.Status.Uses) == before {
		return nil
	}
	return s.api.Status().Update(ctx, token)
}

// grant adds the uses that the token allows to its status, and sets an error on the others. It first
// counts the Spokes that have enrolled with the token, because a restored token has lost its status.
func grant(token *hubv1.JoinToken, enrolled []hubv1.Spoke, batch []*use, now time.Time) {
	uses := &token.Status.Uses
	known := sets.New(*uses...)
	for i := range enrolled {
		if earlier := (request{name: enrolled[i].Name, key: enrolled[i].Annotations[hubv1.KeyAnnotation]}); earlier.key != "" && !known.Has(earlier.use()) {
			*uses = append(*uses, earlier.use())
		}
	}
	for _, u := range batch {
		if !hasSecret(token, u.secret) {
			u.err = status.Error(codes.Unauthenticated, "the JoinToken's secret has just been changed")
		} else if u.err = checkToken(token, u.req, now); u.err == nil && !slices.Contains(*uses, u.req.use()) {
			*uses = append(*uses, u.req.use())
		}
	}
	token.Status.Used = int32(len(*uses))
}
