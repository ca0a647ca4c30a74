package main

import (
	"errors"
	"fmt"
	"iter"
)

type article struct{ ID, Title, Body string }

const sampleCount = 300

var errBrokeOff = errors.New("the source broke off")

// samples yields so many of the articles, and then an error if those are not all.
func samples(count int) iter.Seq2[article, error] {
	return func(yield func(article, error) bool) {
		for n := range count {
			a := article{ID: fmt.Sprint("kb-", n), Title: fmt.Sprint("Help article ", n), Body: "Refunds are processed within 14 days."}
			if !yield(a, nil) {
				return
			}
		}
		if count < sampleCount {
			yield(article{}, errBrokeOff)
		}
	}
}
