package main

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/sursa-go/sursa/sursatemporal"
)

const (
	taskQueue    = "sursa-import"
	shardsAtOnce = 4
)

// ImportRequest asks for records 0 to Records-1. Each shard adds a few events to
// the history, so choose a ShardSize that keeps them to a few thousand.
type ImportRequest struct {
	Records, ShardSize int
}

// Shard is the records from From up to, but without, To.
type Shard struct {
	From, To int
	Pin      sursatemporal.Pin
}

// Import makes one card for each record, and returns those that Sursa rejected.
func Import(ctx workflow.Context, request ImportRequest) (rejected []int, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour,
		HeartbeatTimeout:    5 * time.Second, // how long a dead worker holds its shards
	})
	var activities *Activities
	var pin sursatemporal.Pin
	if err := workflow.ExecuteActivity(ctx, activities.Pin).Get(ctx, &pin); err != nil {
		return nil, err
	}

	// A shard's 24 hours start when it is scheduled, so only a few are at a time.
	finished, running := workflow.NewSelector(ctx), 0
	size := max(request.ShardSize, 1)
	for from := 0; running > 0 || (from < request.Records && err == nil); {
		if running == shardsAtOnce || from >= request.Records || err != nil {
			finished.Select(ctx)
			running--
			continue
		}
		shard := Shard{From: from, To: min(from+size, request.Records), Pin: pin}
		finished.AddFuture(workflow.ExecuteActivity(ctx, activities.ImportShard, shard), func(f workflow.Future) {
			var inShard []int
			if shardErr := f.Get(ctx, &inShard); err == nil {
				err = shardErr
			}
			rejected = append(rejected, inShard...)
		})
		from, running = shard.To, running+1
	}
	slices.Sort(rejected)
	return rejected, err
}
