package main

// An Article is a row of the application's own table. A deleted one keeps its row,
// so that its revision goes on rising if it comes back.
type Article struct {
	ID, Title, Body string
	Deleted         bool
	Revision        int64
}

const (
	createTable = `CREATE TABLE IF NOT EXISTS articles (
		id TEXT PRIMARY KEY, title TEXT NOT NULL, body TEXT NOT NULL, deleted BOOLEAN NOT NULL, revision BIGINT NOT NULL)`
	columns = "id, title, body, deleted, revision"
)

func scanArticle(row interface{ Scan(...any) error }) (a Article, err error) {
	err = row.Scan(&a.ID, &a.Title, &a.Body, &a.Deleted, &a.Revision)
	return a, err
}
