// Package sursatemporal makes Sursa calls safe inside Temporal activities,
// which run again when a worker dies.
//
//	card, err := client.Cards.CreateText(ctx, params, sursatemporal.WithActivityKey(ctx, pin, record.ID))
//	return sursatemporal.ApplicationError(err)
package sursatemporal

import (
	"cmp"
	"context"
	"strconv"

	"go.temporal.io/sdk/activity"

	"github.com/sursa-go/sursa"
)

// A Pin ties a job to one API key. Sursa keeps the idempotency keys of two API
// keys apart, so an activity retried on a worker with another API key would
// write again. A Pin is a one-way fingerprint, fit for a workflow's history.
type Pin struct {
	Credential string
}

// PinOf returns the pin of client's API key. Take it once, before the job
// writes, and pass it to each activity as input: one taken inside the activity
// would change with the worker.
func PinOf(client *sursa.Client) Pin {
	return Pin{Credential: client.NewTicket("").Credential}
}

// WithActivityKey gives a call one key for all attempts of the activity that
// ctx belongs to. An activity that makes several writes tells them apart with
// parts, such as a record's id. Like activity.GetInfo, it panics outside an activity.
//
// The call fails with [sursa.ErrKeyExpired] about 24 hours after the activity
// was first scheduled, and with [sursa.ErrCredentialChanged] under another API
// key than pin's. The zero Pin goes unchecked.
//
// The key holds the run id. A reset, a continue-as-new or a retry of the whole
// workflow starts a new run, and so does not protect the writes of the old one.
// A ledger with keys derived from your records does; see package sursasync.
// Two activities in turn may share an ActivityID of yours, unless it is a bare number,
// which cannot be told from one that Temporal chose.
// It is not for local activities, whose scheduling is not recorded before they run.
func WithActivityKey(ctx context.Context, pin Pin, parts ...string) sursa.CallOption {
	info := activity.GetInfo(ctx)
	// A run id is unique, so the namespace and workflow id would add nothing.
	runID := cmp.Or(info.WorkflowExecution.RunID, info.ActivityRunID)
	parts = append([]string{"temporal", runID, identityOf(info)}, parts...)
	key, err := sursa.DeriveKey(parts...)
	if err != nil {
		return sursa.WithDerivedKey(parts...) // which fails the call with err
	}
	return sursa.WithTicket(sursa.Ticket{Key: key, FirstAttemptAt: info.ScheduledTime, Credential: pin.Credential})
}

// identityOf tells an activity from the others of its run. Temporal numbers them,
// but a workflow may choose an id itself, and use it again once its activity has ended.
func identityOf(info activity.Info) string {
	_, err := strconv.ParseUint(info.ActivityID, 10, 63)
	isNumber, standsAlone := err == nil, info.WorkflowExecution.RunID == ""
	if isNumber || standsAlone {
		return info.ActivityID
	}
	return info.ActivityID + "@" + strconv.FormatInt(info.ScheduledTime.UnixNano(), 10)
}
