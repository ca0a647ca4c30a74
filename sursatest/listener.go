package sursatest

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

// A listener takes connections over TCP or in memory, and counts them.
type listener struct {
	net.Listener
	dial     func(context.Context) (net.Conn, error)
	accepted atomic.Int64
}

func listen(address string) (*listener, error) {
	if address == "" {
		memory := &memoryListener{pending: make(chan net.Conn), closed: make(chan struct{})}
		return &listener{Listener: memory, dial: memory.dial}, nil
	}
	tcp, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	return &listener{Listener: tcp, dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", tcp.Addr().String())
	}}, nil
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.accepted.Add(1)
	return &connection{Conn: conn}, nil
}

// A connection can go silent: it stays open, and nothing passes either way.
type connection struct {
	net.Conn
	silent atomic.Bool
}

func (c *connection) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.silent.Load() {
			return n, err
		}
	}
}

func (c *connection) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connectionKey{}, conn)
}

func silence(ctx context.Context) {
	if conn, ok := ctx.Value(connectionKey{}).(*connection); ok {
		conn.silent.Store(true)
	}
}

type memoryListener struct {
	pending chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// memoryAddress has port 0, so a client that dials it for real reaches nothing.
var memoryAddress = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

func (l *memoryListener) Addr() net.Addr { return memoryAddress }

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.pending:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *memoryListener) dial(ctx context.Context) (net.Conn, error) {
	client, server := newPipe()
	select {
	case l.pending <- server:
		return client, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "dial", Net: "memory", Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
