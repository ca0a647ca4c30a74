package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/sursa-go/sursa/sursatest"
)

// byHand is the floor: net/http and encoding/json, with no retries.
type byHand struct {
	url    string
	client *http.Client
}

func newByHand(url string) byHand {
	return byHand{url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}}
}

func (h byHand) send(ctx context.Context, method, path, key string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, h.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+sursatest.APIKey)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	return h.client.Do(req)
}

func (h byHand) do(ctx context.Context, method, path, key string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	resp, err := h.send(ctx, method, path, key, body)
	if err != nil {
		return err
	}
	return decodeAnswer(resp, out)
}

func decodeAnswer(resp *http.Response, out any) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("%s: %s", resp.Status, body)
	case out == nil:
		return nil
	}
	return json.Unmarshal(body, out)
}
