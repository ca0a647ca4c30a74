package sursasync

import (
	"errors"
	"fmt"
	"iter"

	"github.com/sursa-go/sursa/internal/call"
)

// A run is a job that has all the records: it writes those that have changed, and then removes the missing ones.
type run struct {
	*job
	census *census
	moves  moves
	// whole says that the source has ended well, and that we know which records it has.
	whole     bool
	unchanged int
}

func (j *job) runWithLock(records iter.Seq2[Record, error]) {
	if j.DryRun {
		j.writeAndDelete(records)
		return
	}
	lock, err := j.takeLock(j.ctx, j.stored, j.abort)
	if err != nil {
		j.abort(withAdvice(err))
		return
	}
	j.lock = lock
	succeeded := false
	defer func() { // also if the source panics
		if err := j.lock.release(j.ctx, succeeded); err != nil {
			j.abort(withAdvice(err))
		}
	}()
	j.writeAndDelete(records)
	succeeded = j.result() == nil
}

func (j *job) writeAndDelete(records iter.Seq2[Record, error]) {
	census, err := takeCensus(j.store.Listing(j.ctx, j.id))
	if err != nil {
		j.abort(withAdvice(err))
		return
	}
	r := &run{job: j, census: census, moves: moves{}}
	if census.unseen > 0 { // or nothing can go missing
		j.onWritten = r.moves.note
	}
	ending := j.writeAll(r.changed(records))
	j.summary.Unchanged += r.unchanged

	// Records that have failed do not hold up the deletes, unless the job stopped before it had tried all.
	stoppedShort := ending.Stopped != nil && (ending.NotSent > 0 || call.BlameOf(ending.Stopped) == call.BlameCaller)
	if r.whole && !stoppedShort && j.ctx.Err() == nil && census.unseen > 0 {
		j.onWritten = nil
		r.removeMissing()
	}
}

// changed yields the records that may need a write.
func (r *run) changed(records iter.Seq2[Record, error]) iter.Seq2[task, error] {
	return func(yield func(task, error) bool) {
		var h hasher
		identified := true
		for record, err := range records {
			if err != nil {
				yield(task{}, err)
				return
			}
			if r.ctx.Err() != nil {
				return
			}
			t := r.taskFor(record, &h)
			t.listed = true
			if errors.Is(t.refusal, errBadID) { // it could be any of the records that seem to be missing
				identified = false
				t.refusal = fmt.Errorf("%w, so this run deletes nothing", t.refusal)
			} else if !r.mayNeedWrite(&t) {
				continue
			}
			if !yield(t, nil) {
				return
			}
		}
		r.whole = identified
	}
}

func (r *run) mayNeedWrite(t *task) bool {
	seen := r.census.see(r.Prefix+t.ExternalID, t.write.Hash, t.Version)
	t.known = seen.known
	switch {
	case t.refusal != nil:
	case seen.again && seen.sameContent:
		return !seen.sameVersion // a higher one must be recorded
	case seen.again:
		t.refusal = fmt.Errorf("sursasync: %w: %q came again with other content, which was not sent", ErrDuplicateID, t.ExternalID)
	case seen.settled && seen.sameContent && seen.sameVersion && !r.Refresh:
		r.unchanged++
		return false
	}
	return true
}
