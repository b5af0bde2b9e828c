package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// This file has the scenarios in which a subject does more than forward: files, a cache and compression.

// sizeTolerance is how far apart two compressed sizes may be for their costs to be compared.
const sizeTolerance = 0.05

// siteFiles are in the folder "site". The origin has none of those named .bin, so a subject
// that sends one has read the file.
var siteFiles = map[string]string{
	"small.bin":   strings.Repeat("s", 1<<10),
	"large.bin":   strings.Repeat("l", largeReply),
	"cached.json": orders(1 << 10),
	"orders.json": orders(16 << 10),
}

// orders returns an API's list of so many bytes, with random ids, numbers and words.
func orders(size int) string {
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("garden hose steel blue large kettle oak chair lamp linen spare filter green small brass hook glass jar wool rug")
	word := func() string { return words[random.IntN(len(words))] }
	list := "["
	for {
		order := fmt.Sprintf(`{"id":"%016x","customer":{"id":%d,"email":"%s.%s@example.com"},"status":%q,"total":%.2f,`+
			`"created_at":"2026-%02d-%02dT%02d:%02d:00Z","items":[{"sku":"%05d","name":"%s %s %s","quantity":%d}]},`,
			random.Uint64(), random.IntN(1e6), word(), word(), []string{"open", "paid", "shipped"}[random.IntN(3)], 500*random.Float64(),
			1+random.IntN(12), 1+random.IntN(28), random.IntN(24), random.IntN(60), random.IntN(1e5), word(), word(), word(), 1+random.IntN(5))
		if len(list)+len(order) > size {
			return fmt.Sprintf("%-*s", size, strings.TrimSuffix(list, ",")+"]")
		}
		list += order
	}
}

func (b *bench) writeSite() error {
	err := os.Mkdir(filepath.Join(b.rig.Dir, "site"), 0o700)
	for name, content := range siteFiles {
		if err == nil {
			_, err = b.rig.Write(filepath.Join("site", name), content)
		}
	}
	return err
}

// watchSite checks that a pair does what its scenario says. The function that it returns
// checks that they did so throughout the rounds.
func watchSite(ctx context.Context, sc scenario, pair [2]*server) (after func() error, err error) {
	switch {
	case sc.Cache:
		before, err := originRequestIDs(ctx, sc, pair)
		return func() error {
			now, err := originRequestIDs(ctx, sc, pair)
			if err == nil && now != before {
				return fmt.Errorf("not every request was a hit: the origin's request ids were %q, and are %q", before, now)
			}
			return err
		}, err
	case sc.Gzip > 0:
		return func() error {
			return errors.Join(checkNeverPaused(ctx, pair[0]), checkNeverPaused(ctx, pair[1]))
		}, compareSizes(ctx, sc, pair)
	}
	return func() error { return nil }, nil
}

// originRequestIDs tell which of the origin's responses each cache holds.
func originRequestIDs(ctx context.Context, sc scenario, pair [2]*server) (ids [2]string, err error) {
	for i, s := range pair {
		header, _, err := fetch(ctx, sc.url(s), "")
		if err != nil {
			return ids, err
		}
		if ids[i] = header.Get("Origin-Request"); ids[i] == "" {
			return ids, fmt.Errorf("%s dropped the origin's request id", s.Subject)
		}
	}
	return ids, nil
}

func compareSizes(ctx context.Context, sc scenario, pair [2]*server) error {
	var sizes [2]int
	for i, s := range pair {
		_, body, err := fetch(ctx, sc.url(s), "gzip")
		if err != nil {
			return err
		}
		decoder, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return fmt.Errorf("%s does not compress: %w", s.Subject, err)
		}
		if decoded, err := io.ReadAll(decoder); err != nil || string(decoded) != sc.wantBody() {
			return errors.Join(fmt.Errorf("%s compresses wrongly", s.Subject), err)
		}
		sizes[i] = len(body)
	}
	fmt.Printf("%s: %d bytes become %d by %s, and %d by %s\n", sc.name, len(sc.wantBody()), sizes[0], pair[0].Subject, sizes[1], pair[1].Subject)
	if math.Abs(float64(sizes[0])/float64(sizes[1])-1) > sizeTolerance {
		return fmt.Errorf("the sizes differ by more than %.0f%%", 100*sizeTolerance)
	}
	return nil
}

// checkNeverPaused fails if a Plateau has saved CPU by not compressing.
func checkNeverPaused(ctx context.Context, s *server) error {
	if s.Subject == nginx.name {
		return nil
	}
	_, metrics, err := fetch(ctx, "http://"+s.Admin+"/metrics", "")
	if err == nil && !bytes.Contains(metrics, []byte(`plateau_compression_skipped_total{reason="cpu"} 0`+"\n")) {
		return fmt.Errorf("%s paused compression for lack of CPU", s.Subject)
	}
	return err
}

// fetch returns a body as it was sent. An empty encoding asks for none, as wrk does.
func fetch(ctx context.Context, url, encoding string) (http.Header, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, nil, err
	}
	if encoding != "" {
		req.Header.Set("Accept-Encoding", encoding)
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: requestTimeout}
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp.Header, body, err
}
