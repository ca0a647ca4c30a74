package sursatest

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// A pipe is one end of a connection in memory. Unlike net.Pipe's, its writes
// never block: TLS and HTTP/2 write while holding a mutex, and a goroutine that
// waits for a mutex stops the clock of testing/synctest.
type pipe struct{ in, out *flow }

// A flow is one direction of a pipe.
type flow struct {
	mu       sync.Mutex
	changed  sync.Cond
	data     bytes.Buffer
	closed   bool
	deadline time.Time
	alarm    *time.Timer
}

func newPipe() (client, server net.Conn) {
	up, down := &flow{}, &flow{}
	up.changed.L, down.changed.L = &up.mu, &down.mu
	return &pipe{in: down, out: up}, &pipe{in: up, out: down}
}

func (f *flow) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
	f.changed.Broadcast()
}

func (p *pipe) Read(b []byte) (int, error) {
	f := p.in
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		switch {
		case !f.deadline.IsZero() && !time.Now().Before(f.deadline):
			return 0, os.ErrDeadlineExceeded
		case f.data.Len() > 0:
			return f.data.Read(b)
		case f.closed:
			return 0, io.EOF
		}
		f.changed.Wait()
	}
}

func (p *pipe) Write(b []byte) (n int, err error) {
	p.out.change(func() {
		if p.out.closed {
			err = io.ErrClosedPipe
		} else {
			n, err = p.out.data.Write(b)
		}
	})
	return n, err
}

// Close lets the other end read what was already written, as TCP does.
func (p *pipe) Close() error {
	p.in.change(func() { p.in.closed, p.in.data = true, bytes.Buffer{} })
	p.out.change(func() { p.out.closed = true })
	return p.SetReadDeadline(time.Time{})
}

func (p *pipe) SetReadDeadline(t time.Time) error {
	f := p.in
	f.change(func() {
		if f.alarm != nil {
			f.alarm.Stop()
		}
		f.deadline = t
		if time.Until(t) > 0 {
			f.alarm = time.AfterFunc(time.Until(t), func() { f.change(func() {}) })
		}
	})
	return nil
}

func (p *pipe) SetDeadline(t time.Time) error    { return p.SetReadDeadline(t) }
func (p *pipe) SetWriteDeadline(time.Time) error { return nil }
func (p *pipe) LocalAddr() net.Addr              { return memoryAddress }
func (p *pipe) RemoteAddr() net.Addr             { return memoryAddress }
