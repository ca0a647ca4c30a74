package main

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa/sursasync"
)

// SyncAll is the nightly job. It catches what had no job, such as a change by hand in SQL.
type SyncAll struct{}

// Kind implements river.JobArgs.
func (SyncAll) Kind() string { return "sync_all_articles" }

type syncAllWorker struct {
	river.WorkerDefaults[SyncAll]
	db     *sql.DB
	mirror sursasync.Mirror
}

func (*syncAllWorker) Timeout(*river.Job[SyncAll]) time.Duration { return 50 * time.Minute }

func (w *syncAllWorker) Work(ctx context.Context, _ *river.Job[SyncAll]) error {
	// The query is inside the iterator, so that it comes after the run has begun.
	_, err := w.mirror.Run(ctx, func(yield func(sursasync.Record, error) bool) {
		if err := w.list(ctx, yield); err != nil {
			yield(sursasync.Record{}, err)
		}
	})
	return err
}

func (w *syncAllWorker) list(ctx context.Context, yield func(sursasync.Record, error) bool) error {
	rows, err := w.db.QueryContext(ctx, "SELECT "+columns+" FROM articles WHERE NOT deleted")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		a, err := scanArticle(rows)
		if err != nil {
			return err
		}
		if !yield(a.record(), nil) {
			return nil
		}
	}
	return rows.Err()
}
