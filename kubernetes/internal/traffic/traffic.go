// Package traffic sends steady requests while a cluster changes, and counts those that are lost.
package traffic

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Result counts requests. Lost has those that got no whole response with status 200, by what they got.
type Result struct {
	Sent int64
	Lost map[string]int64
}

// Start sends rate requests a second to url, each with the host that it is given, until stop is called. Every second one is a POST.
// The client repeats no request, so that a lost one shows.
func Start(rate int, timeout time.Duration, url string, host func() string) (stop func() Result) {
	var (
		transport = &http.Transport{MaxIdleConnsPerHost: rate}
		result    = Result{Lost: map[string]int64{}}
		mu        sync.Mutex
		running   sync.WaitGroup
		stopped   = make(chan struct{})
	)
	running.Go(func() {
		for tick := time.Tick(time.Second / time.Duration(rate)); ; {
			select {
			case <-stopped:
				return
			case <-tick:
			}
			result.Sent++
			method, host := [...]string{http.MethodGet, http.MethodPost}[result.Sent%2], host()
			running.Go(func() {
				if problem := send(transport, timeout, method, url, host); problem != "" {
					mu.Lock()
					defer mu.Unlock()
					result.Lost[problem]++
				}
			})
		}
	})
	return func() Result {
		close(stopped)
		running.Wait()
		transport.CloseIdleConnections()
		return result
	}
}

func send(transport *http.Transport, timeout time.Duration, method, url, host string) (problem string) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// net/http repeats no request whose body it cannot read again.
	request, err := http.NewRequestWithContext(ctx, method, url, io.NopCloser(strings.NewReader("body")))
	if err != nil {
		return err.Error()
	}
	request.Host, request.ContentLength = host, 4
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return "no response in time"
	} else if err != nil {
		return "connection failed"
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return "cut off"
	}
	if response.StatusCode != http.StatusOK {
		return response.Status
	}
	return ""
}
