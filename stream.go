package sursa

import (
	"context"
	"io"
	"time"
)

// A stream is the body of an answer that outlives its attempt. The attempt's
// timeout runs only during a Read, so that it measures the server's silence
// and neither the stream's length nor a slow consumer.
type stream struct {
	body       io.ReadCloser
	ctx        context.Context
	cancel     context.CancelCauseFunc
	timeout    *time.Timer
	maxSilence time.Duration
}

func (s *stream) Read(p []byte) (int, error) {
	s.timeout.Reset(s.maxSilence)
	n, err := s.body.Read(p)
	s.timeout.Stop()
	if err != nil && s.ctx.Err() != nil {
		// HTTP/1 returns the context's cause, which could pass for io.EOF.
		err = attemptError(s.ctx, s.ctx.Err())
	}
	return n, err
}

func (s *stream) Close() error {
	defer s.cancel(context.Canceled)
	return s.body.Close()
}
