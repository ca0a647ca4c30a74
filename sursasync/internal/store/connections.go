package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"time"
)

// connections lends out those of the caller's pool. By default a pool closes all but
// two that come back to it, and each new one costs several round trips. So while the
// store needs more than two, it keeps them between statements, unless the pool runs short.
type connections struct {
	pool *sql.DB

	mu    sync.Mutex
	inUse int
	spare []*sql.Conn
	// lull is set while the store needs more than two, and gives them back once it has not for a while.
	lull *time.Timer
}

const keptByAPool, lullLength = 2, 500 * time.Millisecond

func (c *connections) with(ctx context.Context, work func(*sql.Conn) error) (err error) {
	conn := c.takeSpare()
	if conn == nil {
		conn, err = c.pool.Conn(ctx)
	}
	if err == nil {
		err = work(conn)
	}
	c.giveBack(conn, err == nil)
	return err
}

// wasDead reports a connection that the server had ended, as at a restart. pgx passes on the
// server's last words, unless it has pinged first.
func wasDead(err error) bool {
	const adminShutdown = "57P01"
	return errors.Is(err, driver.ErrBadConn) || sqlState(err) == adminShutdown
}

func (c *connections) takeSpare() (conn *sql.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse++
	switch {
	case c.inUse <= keptByAPool:
	case c.lull == nil:
		c.lull = time.AfterFunc(lullLength, c.giveAllBack)
	default:
		c.lull.Reset(lullLength)
	}
	if last := len(c.spare) - 1; last >= 0 {
		conn, c.spare = c.spare[last], c.spare[:last]
	}
	return conn
}

func (c *connections) giveBack(conn *sql.Conn, works bool) {
	stats := c.pool.Stats()
	poolIsShort := stats.MaxOpenConnections > 0 && 2*stats.InUse > stats.MaxOpenConnections

	c.mu.Lock()
	c.inUse--
	if conn != nil {
		c.spare = append(c.spare, conn)
	}
	keep := c.lull != nil && works && !poolIsShort
	c.mu.Unlock()
	if !keep {
		c.giveAllBack()
	}
}

func (c *connections) giveAllBack() {
	c.mu.Lock()
	spare := c.spare
	c.spare = nil
	if c.lull != nil {
		c.lull.Stop()
		c.lull = nil
	}
	c.mu.Unlock()
	for _, conn := range spare {
		_ = conn.Close()
	}
}
