package main

import "time"

// These are the lines of "sursa status --json".

type accountLine struct {
	Type    string `json:"type"`
	Account string `json:"account"`
}

type mirrorLine struct {
	Type        string    `json:"type"`
	Account     string    `json:"account"`
	Name        string    `json:"name"`
	Prefix      string    `json:"prefix"`
	Records     int       `json:"records"`
	Pending     int       `json:"pending"`
	LastRun     time.Time `json:"last_run,omitzero"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	Next        []step    `json:"next,omitempty"`
}

type pendingLine struct {
	Type       string `json:"type"`
	Account    string `json:"account"`
	Mirror     string `json:"mirror"`
	ID         string `json:"external_id"`
	CardID     string `json:"card_id,omitempty"`
	Reason     string `json:"reason,omitempty"`
	StatusCode int    `json:"status_code,omitempty"`
}

type unknownLine struct {
	Type      string    `json:"type"`
	Account   string    `json:"account"`
	Key       string    `json:"key"`
	Operation string    `json:"operation"`
	FirstSent time.Time `json:"first_sent"`
	Next      []step    `json:"next"`
}
