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
	bytesInFlight, requestsInFlight atomic.Int64

	mu      sync.Mutex
	typical time.Duration // 0 while there is no history
	// typicalUpload is how many bytes, past the instant ones, the link has carried in that time.
	typicalUpload float64
	debt          int // in calls
}

// A load is what was in flight when an attempt began, itself included.
type load struct {
	bytes int64
	// proven is what the attempt's success shows that the link carried meanwhile.
	// A small card that slips past a large one proves nothing of the large one.
	proven int64
}

func (p *prober) begin(bodyBytes int) load {
	bytes, requests := p.bytesInFlight.Add(int64(bodyBytes)), p.requestsInFlight.Add(1)
	return load{bytes: bytes, proven: min(bytes, int64(bodyBytes)*requests)}
}

func (p *prober) end(bodyBytes int) {
	p.bytesInFlight.Add(-int64(bodyBytes))
	p.requestsInFlight.Add(-1)
}

func pastInstant(bytes int64) float64 { return float64(max(bytes-instantBytes, 0)) }

// stall is how long an attempt may be open, with so many bytes in flight, before it is probed.
func (p *prober) stall(bytes int64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	upload := pastInstant(bytes)
	onSlowLink := time.Duration(upload / slowBytesPerSecond * float64(time.Second))
	if p.typical == 0 {
		return stallNoHistory + onSlowLink
	}
	usual := max(stallFactor*p.typical, minStall)
	if p.typicalUpload == 0 {
		return usual + onSlowLink
	}
	onProvenLink := float64(stallFactor*p.typical) * upload / p.typicalUpload
	return max(usual, time.Duration(min(onProvenLink, float64(usual+onSlowLink))))
}

func (p *prober) learn(a *call.Answer, l load, stall time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.Number == 1 {
		p.debt = max(p.debt-1, 0)
	}
	switch {
	case call.MeaningOf(a) != call.OK:
	case p.typical == 0:
		p.typical, p.typicalUpload = max(a.Took, 1), pastInstant(l.proven)
	default:
		// Capping a sample lets a lasting slowdown move the average within a few
		// dozen calls, while one outlier barely does.
		p.typical += (min(a.Took, stall) - p.typical) / 16
		p.typicalUpload += (pastInstant(l.proven) - p.typicalUpload) / 16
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
