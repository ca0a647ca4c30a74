package main

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"
)

const (
	taskQueue    = "sursa-import"
	shardsAtOnce = 4
)

// ImportRequest asks for records 0 to Records-1. Each shard adds a few events to
// the history, so choose a ShardSize that keeps them to a few thousand.
type ImportRequest struct {
	// Name is in every key. Nothing of the run is, so a reset or a retry of the workflow has the same keys.
	Name               string
	Records, ShardSize int
}

// Shard is the records from From up to, but without, To.
type Shard struct {
	From, To int
	Import   string
}

// Import makes one card for each record, and returns those that Sursa rejected.
func Import(ctx workflow.Context, request ImportRequest) (rejected []int, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour,
		HeartbeatTimeout:    5 * time.Second, // how long a dead worker holds its shards
	})
	var activities *Activities
	finished, running := workflow.NewSelector(ctx), 0
	size := max(request.ShardSize, 1)
	for from := 0; running > 0 || (from < request.Records && err == nil); {
		if running == shardsAtOnce || from >= request.Records || err != nil {
			finished.Select(ctx)
			running--
			continue
		}
		shard := Shard{From: from, To: min(from+size, request.Records), Import: request.Name}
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
