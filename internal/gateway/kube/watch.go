package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/sys/mono"
)

const (
	pageSize = 100
	// maxObject is above what etcd stores, and maxPage above a page of full slices.
	maxObject = 8 << 20
	maxPage   = 64 << 20
	// maxObjects bounds the slices of one Service.
	maxObjects = 10_000
)

// timing is the pace of watches.
type timing struct {
	// list bounds all pages of a list.
	list time.Duration
	// watch is about how long the API server is asked to keep a watch open. One that is open
	// for grace longer has gone silent. Asking again is cheap, so this is short.
	watch, grace time.Duration
	// The pause after a failure doubles between these.
	firstPause, lastPause time.Duration
}

var usualTiming = timing{list: 30 * time.Second, watch: 30 * time.Second, grace: 5 * time.Second, firstPause: 250 * time.Millisecond, lastPause: 8 * time.Second}

// A kind is a type of object, and how to select those of one Service.
type kind struct{ group, resource, selector, key string }

var (
	endpointSlices = kind{"discovery.k8s.io", "endpointslices", "labelSelector", "kubernetes.io/service-name"}
	services       = kind{"", "services", "fieldSelector", "metadata.name"}
)

type metadata struct {
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
	Continue        string `json:"continue"`
}

// An object has the fields that matter here of an EndpointSlice and of a Service.
type object struct {
	Metadata  metadata   `json:"metadata"`
	Endpoints []endpoint `json:"endpoints"`
	Ports     []port     `json:"ports"`
	Spec      struct {
		Ports []port `json:"ports"`
	} `json:"spec"`
}

// A watcher keeps a copy of the objects of one kind for one Service.
type watcher struct {
	cluster *Cluster
	kind    kind
	service config.Service
	// changed gets all the objects, and never part of a list.
	changed func([]object)
	// report is told of each failure, and gets nil when a watch has begun.
	report func(error)

	path    string
	objects map[string]object
	version string
}

// run lists and watches until ctx ends. After any failure it starts with a list again.
func (w *watcher) run(ctx context.Context) {
	pace := w.cluster.timing
	for pause := pace.firstPause; ctx.Err() == nil; pause = min(2*pause, pace.lastPause) {
		c, began := w.cluster.client.Load(), mono.Now()
		ctx, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(c.ctx, cancel)
		err := w.follow(ctx, c)
		if mono.Now().Sub(began) > pace.watch {
			pause = pace.firstPause
		}
		// 410 Gone is routine: the API server no longer has the history to go on from.
		if ctx.Err() == nil && !hasCode(err, http.StatusGone) {
			w.report(err)
		}
		mono.Sleep(ctx, pause/2+rand.N(pause/2))
		stop()
		cancel()
	}
}

// follow always ends in an error.
func (w *watcher) follow(ctx context.Context, c *client) error {
	a, err := accessBy(c.settings)
	if err != nil {
		return err
	}
	namespace, err := a.namespaceOf(w.service)
	if err != nil {
		return err
	}
	if w.path = "/api"; w.kind.group != "" {
		w.path = "/apis/" + w.kind.group
	}
	w.path += "/v1/namespaces/" + url.PathEscape(namespace) + "/" + w.kind.resource

	for err = w.list(ctx, c); err == nil; {
		if current, err := accessBy(c.settings); err == nil && current.server != a.server {
			return errors.New("the kubeconfig now names another API server, where the last version means nothing")
		}
		began := mono.Now()
		if err = w.watch(ctx, c); err == nil { // something on the way may end each watch at once
			mono.Sleep(ctx, w.cluster.timing.firstPause-mono.Now().Sub(began))
		}
	}
	if hasCode(err, http.StatusForbidden) {
		return fmt.Errorf("%w; bind the gateway's service account to a Role in the namespace %s with the rule {apiGroups: ['%s'], resources: [%s], verbs: [list, watch]}",
			err, namespace, w.kind.group, w.kind.resource)
	}
	return err
}

func (w *watcher) query() url.Values {
	return url.Values{w.kind.selector: {w.kind.key + "=" + w.service.Name}}
}

var errTooMany = fmt.Errorf("the Service has over %d EndpointSlices", maxObjects)

func (w *watcher) list(ctx context.Context, c *client) error {
	ctx, cancel := context.WithTimeout(ctx, w.cluster.timing.list)
	defer cancel()
	objects, query := map[string]object{}, w.query()
	query.Set("limit", strconv.Itoa(pageSize))
	for {
		body, err := c.get(ctx, w.path, query)
		if err != nil {
			return err
		}
		var page struct {
			Metadata metadata `json:"metadata"`
			Items    []object `json:"items"`
		}
		err = json.NewDecoder(io.LimitReader(body, maxPage)).Decode(&page)
		if body.Close(); err != nil {
			return fmt.Errorf("reading the list of %s: %w", w.kind.resource, err)
		}
		// Other JSON must not pass for an empty list, which would remove every server.
		if page.Metadata.ResourceVersion == "" {
			return errors.New("the response is no list of Kubernetes objects; check api_server")
		}
		for _, o := range page.Items {
			objects[o.Metadata.Name] = o
		}
		if len(objects) > maxObjects {
			return errTooMany
		}
		if query.Set("continue", page.Metadata.Continue); page.Metadata.Continue == "" {
			w.objects, w.version = objects, page.Metadata.ResourceVersion
			w.publish()
			return nil
		}
	}
}

func (w *watcher) publish() {
	w.changed(slices.SortedFunc(maps.Values(w.objects), func(a, b object) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) }))
}

// watch returns nil when the API server ends it in good order.
func (w *watcher) watch(ctx context.Context, c *client) error {
	pace := w.cluster.timing
	length := pace.watch + rand.N(pace.watch/2)
	ctx, cancel := context.WithTimeoutCause(ctx, length+pace.grace, errors.New("the API server has gone silent"))
	defer cancel()
	query := w.query()
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", w.version)
	query.Set("timeoutSeconds", strconv.Itoa(int(length.Seconds())))
	body, err := c.get(ctx, w.path, query)
	if err != nil {
		return err
	}
	defer body.Close()
	w.report(nil)

	limited := &io.LimitedReader{R: body}
	for events := json.NewDecoder(limited); ; {
		var e event
		limited.N = maxObject
		switch err := events.Decode(&e); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("watching %s: %w", w.kind.resource, err)
		}
		if err := w.apply(e); err != nil {
			return err
		}
	}
}

type event struct {
	Type   string `json:"type"`
	Object struct {
		object
		status
	} `json:"object"`
}

func (w *watcher) apply(e event) error {
	o := e.Object.object
	switch e.Type {
	case "ADDED", "MODIFIED":
		if w.objects[o.Metadata.Name] = o; len(w.objects) > maxObjects {
			return errTooMany
		}
		w.publish()
	case "DELETED":
		delete(w.objects, o.Metadata.Name)
		w.publish()
	case "BOOKMARK":
	case "ERROR":
		return &e.Object.status
	default:
		return fmt.Errorf("watching %s: an event has the unknown type %.40q", w.kind.resource, e.Type)
	}
	w.version = o.Metadata.ResourceVersion
	return nil
}
