//go:build linux

package testcluster

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const nodeName = "node"

// kubelet runs every pod of the cluster on its one node.
type kubelet struct {
	client *kubernetes.Clientset
	dir    workDir

	mu     sync.Mutex
	pods   map[types.UID]*pod
	lastIP netip.Addr
}

func (c *Cluster) startKubelet() error {
	k := &kubelet{client: c.Client, dir: c.dir, pods: map[types.UID]*pod{}, lastIP: netip.MustParseAddr(nodeIP)}
	c.kubelet = k
	port, err := k.serveLogs()
	if err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Nodes().Create(context.Background(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeIP}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: port}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	watch(c.Client.CoreV1().RESTClient(), "pods", nil, k.podChanged)
	return nil
}

func (k *kubelet) podChanged(object *corev1.Pod, gone bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.pods[object.UID]
	if gone || object.DeletionTimestamp != nil {
		if p != nil {
			p.terminate()
		}
	} else if p == nil {
		k.lastIP = k.lastIP.Next()
		k.pods[object.UID] = startPod(k, object.DeepCopy(), k.lastIP)
	}
}

// podsIn returns the pods that a namespace has or had.
func (k *kubelet) podsIn(namespace string) (pods []*pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range k.pods {
		if p.Namespace == namespace {
			pods = append(pods, p)
		}
	}
	return pods
}

// ProcessID returns the id of a pod's process, or 0 if it has none.
func (c *Cluster) ProcessID(namespace, name string) int {
	for _, p := range c.kubelet.podsIn(namespace) {
		if p.Name == name {
			return int(p.pid.Load())
		}
	}
	return 0
}

// watch keeps a copy of all objects of a resource, and reports each change.
func watch[T any, P interface {
	*T
	runtime.Object
}](client cache.Getter, resource string, indexers cache.Indexers, changed func(object P, gone bool)) cache.Indexer {
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	informer := cache.NewSharedIndexInformer(source, P(new(T)), 0, indexers)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(object.(P), false) },
		UpdateFunc: func(_, object any) { changed(object.(P), false) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			changed(object.(P), true)
		},
	})
	warn("watching "+resource, err)
	go informer.Run(nil)
	return informer.GetIndexer()
}

// request repeats a write while the API server is away. The object may be gone by then.
func request(doing string, send func() error) {
	warn(doing, Eventually(func() error {
		if err := send(); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		return nil
	}))
}

// warn reports an error in the background work of the cluster.
func warn(doing string, err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "test cluster: %s: %v\n", doing, err)
	}
}
