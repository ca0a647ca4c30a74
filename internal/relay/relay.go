// Package relay puts distance between a client and a server on loopback, for tests and benchmarks.
package relay

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Relay passes connections on to a server, with a delay each way.
type Relay struct {
	// Address is where it listens.
	Address string

	roundTrip, trips atomic.Int64
	silent           sync.RWMutex
	isSilent         atomic.Bool
}

// Start relays to upstream until ctx ends.
func Start(ctx context.Context, upstream string) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	r := &Relay{Address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(ctx, client, upstream)
		}
	}()
	return r, nil
}

// SetRoundTrip sets the delay of both ways together.
func (r *Relay) SetRoundTrip(d time.Duration) { r.roundTrip.Store(int64(d)) }

// Silence lets nothing pass until [Relay.Resume], while the connections stay open.
func (r *Relay) Silence() {
	r.silent.Lock()
	r.isSilent.Store(true)
}

// Resume ends any silence.
func (r *Relay) Resume() {
	if r.isSilent.Swap(false) {
		r.silent.Unlock()
	}
}

// Trips counts how often a client has spoken after hearing from the server.
func (r *Relay) Trips() int { return int(r.trips.Load()) }

func (r *Relay) serve(ctx context.Context, client net.Conn, upstream string) {
	time.Sleep(time.Duration(r.roundTrip.Load())) // TCP's handshake
	server, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
	if err != nil {
		_ = client.Close()
		return
	}
	var clientSpokeLast atomic.Bool
	go r.pass(server, client, func() { clientSpokeLast.Store(false) })
	r.pass(client, server, func() {
		if !clientSpokeLast.Swap(true) {
			r.trips.Add(1)
		}
	})
}

func (r *Relay) pass(from, to net.Conn, onRead func()) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	inFlight := make(chan packet, 1024)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			r.silent.RLock()
			_, _ = to.Write(p.bytes) // the other direction sees the connection end
			r.silent.RUnlock()
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		onRead()
		inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(r.roundTrip.Load() / 2))}
	}
}
