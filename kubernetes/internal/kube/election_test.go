package kube_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/plateau/kubernetes/internal/kube"
	"example.com/plateau/kubernetes/internal/objects"
)

// leases keep one Lease as the API server does, in virtual time.
type leases struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
}

// A candidate's requests fail while it is cut off.
type candidate struct {
	*leases
	cutOff, leads atomic.Bool
	stop          context.CancelFunc
}

func (c *candidate) Get(_ context.Context, o objects.Object) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cutOff.Load() {
		return errors.New("unreachable")
	}
	if c.lease == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	c.lease.DeepCopyInto(o.(*coordinationv1.Lease))
	return nil
}

func (c *candidate) Create(ctx context.Context, o objects.Object) error { return c.Update(ctx, o) }

func (c *candidate) Update(_ context.Context, o objects.Object) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lease != nil && c.lease.ResourceVersion != o.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, "", nil)
	}
	c.version++
	o.SetResourceVersion(strconv.Itoa(c.version))
	c.lease = o.(*coordinationv1.Lease).DeepCopy()
	return nil
}

func TestThereIsNeverMoreThanOneLeaderAndSoonAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all []*candidate
		var leading atomic.Int32
		shared := new(leases)
		for i := range 3 {
			ctx, stop := context.WithCancel(t.Context())
			c := &candidate{leases: shared, stop: stop}
			all = append(all, c)
			election := kube.Election{Client: c, Identity: strconv.Itoa(i), Log: slog.New(slog.DiscardHandler)}
			go election.Run(ctx, func(term context.Context) {
				if c.leads.Store(true); leading.Add(1) > 1 {
					t.Error("two lead at once")
				}
				<-term.Done()
				c.leads.Store(false)
				leading.Add(-1)
			})
		}
		leaderAfter := func(wait time.Duration) *candidate {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			for _, c := range all {
				if c.leads.Load() {
					return c
				}
			}
			t.Fatalf("nobody leads after %v", wait)
			return nil
		}

		first := leaderAfter(time.Second)
		if leaderAfter(time.Hour) != first {
			t.Error("a healthy leader was replaced")
		}
		first.cutOff.Store(true)
		second := leaderAfter(20 * time.Second)
		if first.cutOff.Store(false); second == first || leaderAfter(time.Minute) != second {
			t.Error("a leader that was cut off kept the Lease, or took it back")
		}
		if second.stop(); leaderAfter(3*time.Second) == second {
			t.Error("a leader that stopped still leads")
		}
	})
}
