package send

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

const (
	minStall       = 100 * time.Millisecond
	stallNoHistory = time.Second
	stallFactor    = 4 // times the typical attempt

	// Socket buffers hide an upload, so its time is worked out from the bytes in flight.
	instantBytes       = 16 << 10 // about what TCP sends before it first waits
	slowBytesPerSecond = 32 << 10

	callsPerProbe = 10
	probesInHand  = 10
)

// A prober is what a client's calls share: how long an attempt typically takes,
// and a budget that keeps a slow server from being hit twice as hard.
type prober struct {
	bytesInFlight atomic.Int64

	mu           sync.Mutex
	typical      time.Duration // 0 while there is no history
	typicalBytes int64         // in flight when those attempts began
	debt         int           // in calls
}

// A load is what was in flight when an attempt began, itself included.
type load struct{ bytes int64 }

func (p *prober) begin(bodyBytes int) load { return load{p.bytesInFlight.Add(int64(bodyBytes))} }

func (p *prober) end(bodyBytes int) { p.bytesInFlight.Add(-int64(bodyBytes)) }

// stall is how long an attempt may be open, with so many bytes in flight, before it is probed.
func (p *prober) stall(bytes int64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	upload := time.Duration(max(bytes-instantBytes, 0)) * (time.Second / slowBytesPerSecond)
	if p.typical == 0 {
		return stallNoHistory + upload
	}
	usual := max(stallFactor*p.typical, minStall)
	// History shows that the link is at least this fast.
	scaled := float64(stallFactor*p.typical) * float64(bytes) / float64(p.typicalBytes)
	return max(usual, time.Duration(min(scaled, float64(usual+upload))))
}

func (p *prober) learn(a *call.Answer, l load, stall time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.Number == 1 {
		p.debt = max(p.debt-1, 0)
	}
	bytes := max(l.bytes, instantBytes)
	switch {
	case call.MeaningOf(a) != call.OK:
	case p.typical == 0:
		p.typical, p.typicalBytes = max(a.Took, 1), bytes
	default:
		// Capping a sample lets a lasting slowdown move the average within a few
		// dozen calls, while one outlier barely does.
		p.typical += (min(a.Took, stall) - p.typical) / 16
		p.typicalBytes += (bytes - p.typicalBytes) / 16
	}
}

func (p *prober) spend() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.debt > (probesInHand-1)*callsPerProbe {
		return false
	}
	p.debt += callsPerProbe
	return true
}

func (p *prober) refund() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.debt = max(p.debt-callsPerProbe, 0)
}
