package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

func proxyTo(sim *sursatest.Server) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(sim.URL)))
	proxy.Transport = sim.Transport()
	return proxy
}

// limitEachSecond lets n requests through in each second since the first, and answers the rest with 429.
func limitEachSecond(n int) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		var mu sync.Mutex
		start, used := sync.OnceValue(time.Now), map[time.Duration]int{}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			second := time.Since(start()).Truncate(time.Second)
			used[second]++
			over := used[second] > n
			mu.Unlock()
			if !over {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Retry-After", "1")
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = w.Write([]byte(`{"error":{"code":"rate_limited"}}`))
		})
	}
}
