package limit

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// remembered is the size of a Recent: twice the clusters that one token may admit.
const remembered = 20_000

// Recent holds a value for each of the keys that were used last, so that no
// number of callers can make it grow.
type Recent[K comparable, V any] struct {
	fresh func() V

	mu     sync.Mutex
	values *lru.Cache
}

// NewRecent returns a table in which a new key gets a fresh value.
func NewRecent[K comparable, V any](fresh func() V) *Recent[K, V] {
	return &Recent[K, V]{fresh: fresh, values: lru.New(remembered)}
}

// For returns the key's value.
func (r *Recent[K, V]) For(key K) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, ok := r.values.Get(key); ok {
		return value.(V)
	}
	value := r.fresh()
	r.values.Add(key, value)
	return value
}

// Rates holds a token bucket for each caller.
type Rates = Recent[string, *rate.Limiter]

// NewRates returns buckets that hold burst tokens.
func NewRates(refill rate.Limit, burst int) *Rates {
	return NewRecent[string](func() *rate.Limiter { return rate.NewLimiter(refill, burst) })
}

// Counts says how many of something each caller holds. Its zero value is empty.
type Counts struct {
	mu   sync.Mutex
	held map[string]int
}

// Take adds one to the caller's count, unless that has reached most. release may be called more than
// once.
func (c *Counts) Take(caller string, most int) (release func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[caller] >= most {
		return nil, false
	}
	if c.held == nil {
		c.held = map[string]int{}
	}
	c.held[caller]++
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held[caller]--; c.held[caller] == 0 {
			delete(c.held, caller)
		}
	}), true
}
