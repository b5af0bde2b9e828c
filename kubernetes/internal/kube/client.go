// Package kube talks to the API server. It uses only client-go's REST client and reflector, since
// the typed clients of every API group would more than double the binary.
package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	gwv1 "sigs.k8s.io/gateway-api/apis/v1"

	"example.com/plateau/kubernetes/internal/api"
	"example.com/plateau/kubernetes/internal/objects"
)

const (
	fieldManager   = "plateau"
	requestTimeout = 20 * time.Second
)

// A Client reads and writes objects of the API groups that the controller uses.
type Client struct {
	scheme *runtime.Scheme
	rest   *rest.RESTClient
}

// NewClient does not connect yet.
func NewClient(config *rest.Config) (*Client, error) {
	c := &Client{scheme: runtime.NewScheme()}
	groups := runtime.NewSchemeBuilder(
		appsv1.AddToScheme, authenticationv1.AddToScheme, coordinationv1.AddToScheme, corev1.AddToScheme,
		discoveryv1.AddToScheme, networkingv1.AddToScheme, gwv1.Install, api.AddToScheme,
	)
	if err := groups.AddToScheme(c.scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = repairingCodecs{serializer.NewCodecFactory(c.scheme).WithoutConversion()}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	config.UserAgent = fieldManager
	config.QPS = -1 // callers have few requests in flight, and the API server has its own fairness
	var err error
	c.rest, err = rest.UnversionedRESTClientFor(config)
	return c, err
}

func (c *Client) kindOf(o runtime.Object) schema.GroupVersionKind {
	kinds, _, err := c.scheme.ObjectKinds(o)
	if err != nil {
		panic(err) // a type is missing from NewClient
	}
	return kinds[0]
}

// collection starts a request for the objects of o's kind in o's namespace.
func (c *Client) collection(verb string, o objects.Object) *rest.Request {
	kind := c.kindOf(o)
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	return c.rest.Verb(verb).AbsPath(root, kind.Group, kind.Version).NamespaceIfScoped(o.GetNamespace(), o.GetNamespace() != "").Resource(plural(kind.Kind))
}

func plural(kind string) string {
	switch kind = strings.ToLower(kind); {
	case strings.HasSuffix(kind, "ss"):
		return kind + "es"
	case strings.HasSuffix(kind, "cy"):
		return strings.TrimSuffix(kind, "y") + "ies"
	}
	return strings.TrimSuffix(kind, "s") + "s"
}

// send replaces o by the response, unless o is nil.
func send(ctx context.Context, request *rest.Request, body any, o objects.Object) error {
	if body != nil {
		text, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.Body(text)
	}
	result := request.Timeout(requestTimeout).Do(ctx)
	if err := result.Error(); err != nil || o == nil {
		return err
	}
	reflect.ValueOf(o).Elem().SetZero()
	return result.Into(o)
}

// Get fills in the object that has o's name.
func (c *Client) Get(ctx context.Context, o objects.Object) error {
	return send(ctx, c.collection(http.MethodGet, o).Name(o.GetName()), nil, o)
}

// Create makes o, and fills it in from the response.
func (c *Client) Create(ctx context.Context, o objects.Object) error {
	return send(ctx, c.collection(http.MethodPost, o).SetHeader("Content-Type", runtime.ContentTypeJSON), o, o)
}

// Update replaces o if its resource version is still the latest, and fills it in from the response.
func (c *Client) Update(ctx context.Context, o objects.Object) error {
	return send(ctx, c.collection(http.MethodPut, o).Name(o.GetName()).SetHeader("Content-Type", runtime.ContentTypeJSON), o, o)
}

// Apply is a server-side apply that takes over the fields of o. It fills o in from the response.
func (c *Client) Apply(ctx context.Context, o objects.Object) error {
	request := c.collection(http.MethodPatch, o).Name(o.GetName()).SetHeader("Content-Type", string(types.ApplyYAMLPatchType))
	return send(ctx, request.Param("fieldManager", fieldManager).Param("force", "true"), o, o)
}

// Delete deletes o, and not a later object of its name.
func (c *Client) Delete(ctx context.Context, o objects.Object) error {
	request := c.collection(http.MethodDelete, o).Name(o.GetName()).SetHeader("Content-Type", runtime.ContentTypeJSON)
	return send(ctx, request, metav1.NewPreconditionDeleteOptions(string(o.GetUID())), nil)
}

// SetStatus replaces o's status.
func (c *Client) SetStatus(ctx context.Context, o objects.Object, status any) error {
	return setField(ctx, c.collection(http.MethodPatch, o).Name(o.GetName()).SubResource("status"), o, "/status", status)
}

// SetFinalizers replaces o's finalizers.
func (c *Client) SetFinalizers(ctx context.Context, o objects.Object, finalizers []string) error {
	return setField(ctx, c.collection(http.MethodPatch, o).Name(o.GetName()), o, "/metadata/finalizers", finalizers)
}

// setField is a conflict if o has changed since it was read, so nobody else's write is lost.
func setField(ctx context.Context, request *rest.Request, o objects.Object, path string, value any) error {
	return send(ctx, request.SetHeader("Content-Type", string(types.JSONPatchType)), []map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": o.GetResourceVersion()},
		{"op": "add", "path": path, "value": value},
	}, nil)
}

// Warn records a warning about o, unless the API server still has the same one.
func (c *Client) Warn(ctx context.Context, o objects.Object, reason, message string) error {
	kind, now := c.kindOf(o), metav1.Now()
	sum := sha256.Sum256([]byte(string(o.GetUID()) + reason + message))
	err := c.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(o.GetNamespace(), metav1.NamespaceDefault), Name: fmt.Sprintf("plateau.%x", sum[:12])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: fieldManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Identify returns the user to whom a bearer token belongs.
func (c *Client) Identify(ctx context.Context, token string) (user string, err error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := c.Create(ctx, review); err != nil {
		return "", err
	}
	if !review.Status.Authenticated {
		return "", errors.New("the token is not valid")
	}
	return review.Status.User.Username, nil
}
