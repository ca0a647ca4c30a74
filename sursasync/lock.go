package sursasync

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// A run's lock is a lease in the mirror's row. Its holder counts a beat each second.
// Another run watches the count, by its own clock, so no two clocks are compared.
const (
	beatEvery  = time.Second
	watchEvery = 250 * time.Millisecond
	// The holder trusts a beat for less time than another run waits for the next.
	beatLasts, takeOverAfter = 8 * time.Second, 10 * time.Second
)

const errLockLost = passingError("another run has taken this mirror's lock")

// A runLock is a lock that a run holds. It is the [claim.Lock] of the run's writers.
type runLock struct {
	session    *session
	run        int64 // its number
	unlockFile func()
	onLost     func(error)

	stopBeating context.CancelFunc
	beating     sync.WaitGroup
	freshUntil  atomic.Pointer[time.Time]

	changing call.Turns // a lock on mirror, which is held across calls to the ledger
	mirror   store.Mirror
}

func (s *session) takeLock(ctx context.Context, stored store.Mirror, onLost func(error)) (*runLock, error) {
	unlockFile, noLiveHolder, err := s.store.LockFile(s.id)
	if errors.Is(err, store.ErrLocked) {
		return nil, ErrBusy
	} else if err != nil {
		return nil, err
	}
	l := &runLock{session: s, unlockFile: unlockFile, onLost: onLost, changing: call.NewTurns(1), mirror: stored}
	if err := l.acquire(ctx, noLiveHolder); err != nil {
		unlockFile()
		return nil, err
	}

	// Past ctx, while the last writes end.
	ctx, l.stopBeating = context.WithCancel(context.WithoutCancel(ctx))
	l.beating.Go(func() {
		for call.Sleep(ctx, beatEvery); ctx.Err() == nil; call.Sleep(ctx, beatEvery) {
			_ = l.beat(ctx) // a writer tries again when it needs the lock
		}
	})
	return l, nil
}

func (l *runLock) acquire(ctx context.Context, noLiveHolder bool) error {
	// The run takes its number first, so that it knows of live changes that come while it waits.
	var held store.Mirror
	// A swap that was abandoned halfway could leave a lock that nobody holds.
	swapping, release := call.WithGrace(ctx, once.Grace)
	defer release()
	take := func(m store.Mirror) store.Mirror {
		m.Holder, m.LastRun = l.run, time.Now()
		return m
	}
	err := l.change(swapping, func(m store.Mirror) (store.Mirror, error) {
		m.Runs++
		l.run, held = m.Runs, m
		if m.Holder == 0 || noLiveHolder {
			return take(m), nil
		}
		return m, nil
	})
	if err == nil && l.mirror.Holder != l.run {
		l.session.client.OnWait(ctx, "mirror.lock", takeOverAfter)
	}
	for since := time.Now(); err == nil && l.mirror.Holder != l.run; {
		call.Sleep(ctx, watchEvery)
		silence := time.Since(since)
		l.mirror, err = l.session.store.LoadMirror(ctx, l.session.id)
		if err != nil {
			break
		}
		err = l.change(swapping, func(m store.Mirror) (store.Mirror, error) {
			switch {
			case m.Holder == 0:
				return take(m), nil
			case m.Holder != held.Holder || m.Beats != held.Beats:
				return m, ErrBusy
			case silence >= takeOverAfter:
				return take(m), nil
			}
			return m, nil
		})
	}
	return err
}

// change stores a step on the mirror's row. If that shows us as the holder, the lease is fresh again.
func (l *runLock) change(ctx context.Context, step func(store.Mirror) (store.Mirror, error)) (err error) {
	if err := l.changing.Take(ctx); err != nil {
		return err
	}
	defer l.changing.End()
	until := time.Now().Add(beatLasts)
	l.mirror, err = l.session.changeMirror(ctx, l.mirror, step)
	if err == nil && l.mirror.Holder == l.run {
		l.freshUntil.Store(&until)
	}
	return err
}

func (l *runLock) beat(ctx context.Context) error {
	err := l.change(ctx, func(m store.Mirror) (store.Mirror, error) {
		if m.Holder != l.run {
			return m, errLockLost
		}
		m.Beats++
		return m, nil
	})
	if errors.Is(err, errLockLost) {
		l.lose()
	}
	return err
}

// notice looks at the mirror's row, as it was read with a record's.
func (l *runLock) notice(m store.Mirror) {
	if m.Holder != l.run {
		l.lose()
	}
}

func (l *runLock) lose() {
	l.freshUntil.Store(new(time.Time))
	l.onLost(errLockLost)
}

// IsFresh implements [claim.Lock].
func (l *runLock) IsFresh() bool { return call.SurelyLeft(*l.freshUntil.Load()) > 0 }

// Confirm implements [claim.Lock].
func (l *runLock) Confirm(ctx context.Context) error {
	if l.IsFresh() {
		return nil
	}
	err := l.beat(ctx)
	if err != nil && ctx.Err() == nil {
		l.onLost(withAdvice(err))
	}
	return err
}

// release returns nil only if the run has held the lock to the end.
func (l *runLock) release(ctx context.Context, succeeded bool) error {
	defer l.unlockFile()
	l.stopBeating()
	l.beating.Wait()
	ctx, cancel := call.WithGrace(ctx, once.Grace)
	defer cancel()
	return l.change(ctx, func(m store.Mirror) (store.Mirror, error) {
		if m.Holder != l.run {
			return m, errLockLost
		}
		m.Holder = 0
		if succeeded {
			m.LastSuccess = time.Now()
		}
		return m, nil
	})
}
