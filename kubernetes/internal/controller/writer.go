package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/objects"
)

const (
	workersPerQueue = 4
	// statusDelay lets the data planes serve a route's change before its status says so, and keeps the write from slowing them.
	statusDelay = 100 * time.Millisecond
	// repeatWarnings is how often a warning is recorded again, since the API server keeps an event for only an hour.
	repeatWarnings = 10 * time.Minute
)

type queue = workqueue.TypedRateLimitingInterface[objects.Key]

// A writer makes all the controller's changes to the cluster, for one term as the leader.
type writer struct {
	*controller
	// routes has a queue apart, so that a Gateway does not wait behind thousands of them.
	routes, others queue
	// applied has an *appliedVersions for each data plane.
	applied sync.Map
}

func (c *controller) lead(ctx context.Context) {
	newQueue := func() queue {
		return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[objects.Key](20*time.Millisecond, 30*time.Second))
	}
	w := &writer{controller: c, routes: newQueue(), others: newQueue()}
	c.change(func() {
		c.writer, c.touched[builtinClass] = w, true
		for _, watch := range watches {
			for _, o := range c.store.PeekAll(objects.KeyOf(watch.Kind).Kind) {
				c.touch(o)
			}
		}
	})
	var workers sync.WaitGroup
	for range workersPerQueue {
		workers.Go(func() { w.work(ctx, w.routes) })
		workers.Go(func() { w.work(ctx, w.others) })
	}
	<-ctx.Done()
	c.change(func() { c.writer = nil })
	w.routes.ShutDown()
	w.others.ShutDown()
	workers.Wait()
}

func (w *writer) queueOf(key objects.Key) queue {
	switch key.Kind {
	case "HTTPRoute", "GRPCRoute", "Ingress":
		return w.routes
	}
	return w.others
}

func (w *writer) add(key objects.Key) {
	if q := w.queueOf(key); q == w.routes {
		q.AddAfter(key, statusDelay)
	} else {
		q.Add(key)
	}
}

func (w *writer) work(ctx context.Context, q queue) {
	for {
		key, closed := q.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := w.reconcile(ctx, key); err == nil {
			q.Forget(key)
		} else {
			// A conflict only means that a newer version is on its way.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				w.Log.Warn("cannot write to the cluster", "object", key.String(), "error", err)
			}
			q.AddRateLimited(key)
		}
		q.Done(key)
	}
}

func (w *writer) reconcile(ctx context.Context, key objects.Key) error {
	object, result := w.peek(key), w.result.Load()
	if object == nil && key == builtinClass {
		return w.createClass(ctx)
	}
	if object == nil { // the garbage collector deletes its data plane
		w.applied.Delete(key)
		return nil
	}
	switch o := object.(type) {
	case *gwv1.GatewayClass:
		if changed, err := w.holdClass(ctx, o, result); changed {
			return err // the new version comes here too
		}
	case *gwv1.Gateway:
		if result.Classless[key] {
			if lacks, err := w.lacksClass(ctx, o); !lacks {
				return err
			}
		}
	}
	errs := []error{w.provide(ctx, object, result)}
	if status := result.StatusOf(object, metav1.Now()); status != nil {
		errs = append(errs, w.client.SetStatus(ctx, object, status))
	}
	for _, warning := range result.Warnings(key) {
		errs = append(errs, w.client.Warn(ctx, object, warning.Reason, warning.Message))
		w.queueOf(key).AddAfter(key, repeatWarnings)
	}
	return errors.Join(errs...)
}
