package main

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

// This file is the part to copy.

// ArticleChanged is the job that goes with each change of an article.
type ArticleChanged struct{ ID string }

// Kind implements river.JobArgs.
func (ArticleChanged) Kind() string { return "article_changed" }

// Save writes an article and enqueues its job, so that both happen or neither does.
func Save(ctx context.Context, tx *sql.Tx, jobs *river.Client[*sql.Tx], a Article) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO articles VALUES ($1, $2, $3, $4, 1) ON CONFLICT (id)
		DO UPDATE SET title = $2, body = $3, deleted = $4, revision = articles.revision + 1`, a.ID, a.Title, a.Body, a.Deleted)
	if err == nil {
		_, err = jobs.InsertTx(ctx, tx, ArticleChanged{a.ID}, nil)
	}
	return err
}

// syncArticle works such jobs. They may run twice, out of order, and on any replica: the revision sorts that out.
func syncArticle(db *sql.DB, mirror sursasync.Mirror) river.Worker[ArticleChanged] {
	return river.WorkFunc(func(ctx context.Context, job *river.Job[ArticleChanged]) error {
		a, err := scanArticle(db.QueryRowContext(ctx, "SELECT "+columns+" FROM articles WHERE id = $1", job.Args.ID))
		switch {
		case err != nil:
			return err
		case a.Deleted:
			_, err = mirror.Remove(ctx, a.ID, a.Revision)
		default:
			_, err = mirror.Put(ctx, a.record())
		}
		if wait := sursa.RetryAfter(err); wait > 0 {
			return river.JobSnooze(wait)
		}
		return err
	})
}

func (a Article) record() sursasync.Record {
	return sursasync.Record{ExternalID: a.ID, Version: a.Revision, Params: sursa.TextCardParams{Title: a.Title, BodyMarkdown: a.Body}}
}
