package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
)

// callRetry is how long a function's error is cached.
const callRetry = 30 * time.Second

// ErrPending means that a function is still being evaluated.
var ErrPending = errors.New("TuneD has yet to answer")

// Function is a use of ${f:name:args}.
type Function struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
}

type call struct {
	value string
	err   error

	// ended is zero while the function runs.
	ended time.Time
}

// Call returns a function's value, or ErrPending until it is known. Values are
// remembered until Call is given another scope.
func (t *TuneD) Call(ctx context.Context, f Function, scope string, wake func()) (string, error) {
	if err := t.Check(); err != nil {
		return "", fmt.Errorf("${f:%s}: %w", f.Name, err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.scope != scope || t.calls == nil {
		t.scope, t.calls = scope, map[string]*call{}
	}

	key := fmt.Sprintf("%q %q", f.Name, f.Args)
	c := t.calls[key]
	if c != nil && (c.err == nil || c.ended.IsZero() || time.Since(c.ended) < callRetry) {
		return c.value, c.err
	}
	if c == nil {
		c = &call{err: ErrPending}
		t.calls[key] = c
	}
	c.ended = time.Time{}
	go func() {
		value, err := t.evaluate(ctx, f)
		t.mutex.Lock()
		c.value, c.err, c.ended = value, err, time.Now()
		t.mutex.Unlock()
		wake()
	}()
	return c.value, c.err
}

func (t *TuneD) evaluate(ctx context.Context, f Function) (string, error) {
	var result output
	if err := t.run(ctx, input{Function: &f}, nil, func(out output) { result = out }); err != nil {
		return "", err
	}
	if len(result.Findings) > 0 {
		return "", tuned.Errorf(reasons.InvalidProfile, "${f:%s}: %s", f.Name, result.Findings[0].Message)
	}
	return result.Value, nil
}
