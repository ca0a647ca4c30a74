package send

import (
	"sync"
	"time"
)

// A Crowd keeps callers that are given one Retry-After together from waking
// together. A caller who is alone waits no longer than it was told to.
type Crowd struct {
	mu     sync.Mutex
	formed time.Time
	size   int
}

const (
	// Callers that begin to wait within this time are one crowd.
	crowdSpan = 100 * time.Millisecond
	// Each wakes this long after the one before.
	crowdGap = 500 * time.Microsecond
)

// join returns what to add to a wait: less than a tenth of it, and less than a second.
func (c *Crowd) join(wait time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.formed).Abs() > crowdSpan {
		c.formed, c.size = time.Now(), 0
	}
	ahead := time.Duration(c.size) * crowdGap
	c.size++
	return ahead % (min(wait/10, time.Second) + 1)
}
