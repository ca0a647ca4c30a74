package source

import (
	"context"
	"iter"
	"runtime"
)

// A reader splits a source into pieces of work, and submits them in order.
type reader func(submitter) error

// A submitter starts a piece of work. It returns false once no more is wanted.
type submitter func(work func() []finding) bool

// inOrder works on all cores, so many pieces for each ahead of its caller. It returns when ctx
// ends, even if read is stuck on an idle pipe.
func inOrder(ctx context.Context, read reader, ahead int) iter.Seq2[finding, error] {
	return func(yield func(finding, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		results := make(chan chan []finding, ahead*runtime.GOMAXPROCS(0))
		var readErr error
		go func() {
			defer close(results)
			readErr = read(func(work func() []finding) bool {
				result := make(chan []finding, 1)
				select {
				case results <- result:
					go func() { result <- work() }()
					return true
				case <-ctx.Done():
					return false
				}
			})
		}()

		for {
			var result chan []finding
			select {
			case result = <-results:
			case <-ctx.Done():
			}
			switch {
			case ctx.Err() != nil:
				yield(finding{}, ctx.Err())
				return
			case result == nil && readErr != nil:
				yield(finding{}, readErr)
				return
			case result == nil:
				return
			}
			for _, found := range <-result {
				if !yield(found, nil) {
					return
				}
			}
		}
	}
}
