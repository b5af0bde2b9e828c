package kube

import (
	"context"
	"errors"
	"log/slog"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"example.com/plateau/kubernetes/internal/objects"
)

// A leader that has not renewed within renewDeadline stops, well before another takes over after leaseDuration.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewEvery    = 2 * time.Second
)

// An Election picks one leader by a Lease. client-go has one too, which imports all its typed clients.
type Election struct {
	Client interface {
		Get(context.Context, objects.Object) error
		Create(context.Context, objects.Object) error
		Update(context.Context, objects.Object) error
	}
	Namespace, Name string
	// Identity tells this candidate from the others.
	Identity string
	Log      *slog.Logger

	// seenAt is when the Lease was first seen with the version seen. Candidates' clocks are never compared.
	seen   string
	seenAt time.Time
}

// Run calls lead for each term, with a context that ends with the term. Once ctx is done it gives up the Lease, and returns.
func (e *Election) Run(ctx context.Context, lead func(context.Context)) {
	for ; ctx.Err() == nil; pause(ctx) {
		if began := time.Now(); e.claim(ctx, e.Identity) {
			e.Log.Info("this replica leads, and writes status")
			e.term(ctx, began, lead)
			e.Log.Info("this replica no longer leads")
		}
	}
}

func (e *Election) term(ctx context.Context, began time.Time, lead func(context.Context)) {
	term, end := context.WithCancel(ctx)
	defer end()
	deadline := time.AfterFunc(renewDeadline-time.Since(began), end)
	defer deadline.Stop()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		lead(term)
	}()
	for pause(term); term.Err() == nil; pause(term) {
		if began := time.Now(); e.claim(term, e.Identity) {
			deadline.Reset(renewDeadline - time.Since(began))
		}
	}
	if <-ended; ctx.Err() != nil {
		e.claim(context.WithoutCancel(ctx), "")
	}
}

// claim makes holder the Lease's, unless another candidate has it.
func (e *Election) claim(ctx context.Context, holder string) bool {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	lease, write := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name}}, e.Client.Update
	err := e.Client.Get(ctx, lease)
	if apierrors.IsNotFound(err) {
		err, write = nil, e.Client.Create
	}
	if err == nil {
		if lease.ResourceVersion != e.seen {
			e.seen, e.seenAt = lease.ResourceVersion, time.Now()
		}
		if other := ptr.Deref(lease.Spec.HolderIdentity, ""); other != "" && other != e.Identity && time.Since(e.seenAt) < leaseDuration {
			return false
		}
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)), RenewTime: new(metav1.NowMicro())}
		err = write(ctx, lease)
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !errors.Is(err, context.Canceled) {
		e.Log.Warn("cannot take part in the election", "error", err)
	}
	return err == nil
}

func pause(ctx context.Context) {
	select {
	case <-time.After(renewEvery):
	case <-ctx.Done():
	}
}
