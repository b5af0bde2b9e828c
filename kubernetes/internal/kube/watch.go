package kube

import (
	"context"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"example.com/plateau/kubernetes/internal/objects"
)

// missingKindPoll is how often a kind whose CRD is not installed is looked for.
const missingKindPoll = 5 * time.Second

// A Watch follows the objects of one kind in all namespaces. Its functions are called one at a time.
type Watch struct {
	// Kind is an empty object.
	Kind                         objects.Object
	LabelSelector, FieldSelector string
	// Optional takes a kind that is not installed for one with no objects.
	Optional bool
	// Trim drops what is not needed from an object, before many are held.
	Trim func(objects.Object)

	Replace     func(all []objects.Object)
	Set, Delete func(objects.Object)
}

// Watch runs until ctx is done. While the API server is away it calls nothing.
func (c *Client) Watch(ctx context.Context, w Watch) {
	store := &watchStore{Watch: w}
	request := func(options metav1.ListOptions) *rest.Request {
		options.LabelSelector, options.FieldSelector = w.LabelSelector, w.FieldSelector
		return c.collection(http.MethodGet, w.Kind).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
			err = wait.PollUntilContextCancel(ctx, missingKindPoll, true, func(ctx context.Context) (done bool, err error) {
				if list, err = request(options).Do(ctx).Get(); !w.Optional || !apierrors.IsNotFound(err) {
					return true, err
				}
				// Objects that were there stay: an API server that is starting may not know its CRDs yet.
				if !store.listed.Swap(true) {
					klog.FromContext(ctx).Info("the cluster lacks a kind; it is read once its CRD is installed", "kind", c.kindOf(w.Kind).String())
					w.Replace(nil)
				}
				return false, nil
			})
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return request(options).Watch(ctx)
		},
	}
	cache.NewReflectorWithOptions(source, w.Kind, store, cache.ReflectorOptions{
		// The default waits up to a minute, for which endpoints would be out of date after an outage.
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 3 * time.Second, Steps: math.MaxInt32},
	}).RunWithContext(ctx)
}

// A watchStore is the reflector's side of a Watch.
type watchStore struct {
	Watch
	listed atomic.Bool
}

func (s *watchStore) trimmed(item any) objects.Object {
	o := item.(objects.Object)
	s.Trim(o)
	return o
}

func (s *watchStore) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.trimmed(item), nil }
}

func (s *watchStore) Add(item any) error { return s.Update(item) }

func (s *watchStore) Update(item any) error {
	s.Set(s.trimmed(item))
	return nil
}

func (s *watchStore) Delete(item any) error {
	s.Watch.Delete(item.(objects.Object))
	return nil
}

func (s *watchStore) Replace(items []any, _ string) error {
	all := make([]objects.Object, len(items))
	for i, item := range items {
		all[i] = s.trimmed(item)
	}
	s.listed.Store(true)
	s.Watch.Replace(all)
	return nil
}

func (*watchStore) Resync() error { return nil }
