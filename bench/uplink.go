package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	limit "golang.org/x/time/rate"
)

// throughUplink returns the URL of a relay to url, whose connections share 700 KB a second on the way up.
func throughUplink(ctx context.Context, url string, sent *atomic.Int64) string {
	listener, link := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")), limit.NewLimiter(700e3, 8<<10)
	relay := func(client, server net.Conn) {
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for chunk := make([]byte, 4<<10); ; {
			n, err := client.Read(chunk)
			if err != nil || link.WaitN(ctx, n) != nil {
				return
			}
			sent.Add(int64(n))
			_, _ = server.Write(chunk[:n])
		}
	}
	go func() {
		for {
			go relay(must(listener.Accept()), must(new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))))
		}
	}()
	return "http://" + listener.Addr().String()
}

func printUplink(ctx context.Context) {
	url, stop := startServer(ctx, "quick")
	defer stop()
	printHead(namesOf("Upload", []contender{ours, floor})...)
	for _, c := range []struct {
		name          string
		cards, length int
	}{
		{"One card of 2 MB", 1, 2e6}, {"One card of 10 MB", 1, 1e7},
		{"6 cards of 300 KB at once", 6, 3e5}, {"24 cards of 70 KB at once", 24, 7e4}, {"96 cards of 100 KB, on 32 workers", 96, 1e5},
	} {
		row, text := []string{c.name}, cut(cjkText(), c.length) // which every client encodes to the same bytes
		for _, client := range []contender{ours, floor} {
			var sent atomic.Int64
			create := client.make(throughUplink(ctx, url, &sent))
			for range 30 { // so that it has seen small cards go quickly
				must(create(ctx, newID(), recordContent("0")))
			}
			took := timed(func() {
				pool(workers, c.cards, func(i int) { must(create(ctx, newID(), content{strconv.Itoa(i), text})) })
			})
			row = append(row, fmt.Sprintf("%s, %.2f MB", seconds(took), float64(sent.Load())/1e6))
		}
		printRow(row...)
	}
}
