package kube

import (
	"encoding/json"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The API server accepts custom resources that their Go types cannot hold: a number too large for an int32, or a time
// in a status that is not quite RFC 3339. One such object would fail every list and watch of its kind, for all namespaces.

// repairingCodecs decode JSON with a repairer.
type repairingCodecs struct{ runtime.NegotiatedSerializer }

func (c repairingCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	all := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range all {
		if info.MediaType == runtime.ContentTypeJSON {
			all[i].Serializer = repairer{info.Serializer}
		}
	}
	return all
}

// A repairer changes an object that it cannot decode as little as it must.
type repairer struct{ runtime.Serializer }

func (r repairer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := r.Serializer.Decode(data, defaults, into)
	if err == nil {
		return object, kind, nil
	}
	var list struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   json.RawMessage   `json:"metadata"`
		Items      []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(data, &list) != nil || list.Items == nil {
		return r.Serializer.Decode(r.repair(data), defaults, into)
	}
	for i, item := range list.Items {
		list.Items[i] = r.repair(item)
	}
	if data, err = json.Marshal(list); err != nil {
		return nil, nil, err
	}
	return r.Serializer.Decode(data, defaults, into)
}

// repair returns data as it is if it needs no repair, or none helps.
func (r repairer) repair(data []byte) []byte {
	var fields map[string]any
	if r.decodes(data) || utiljson.Unmarshal(data, &fields) != nil {
		return data
	}
	for _, change := range []func(){func() { clamp(fields) }, func() { delete(fields, "status") }} {
		change()
		if repaired, err := json.Marshal(fields); err == nil && r.decodes(repaired) {
			return repaired
		}
	}
	return data
}

func (r repairer) decodes(data []byte) bool {
	_, _, err := r.Serializer.Decode(data, nil, nil)
	return err == nil
}

// clamp brings every whole number in a JSON value within the range of an int32.
func clamp(value any) any {
	switch value := value.(type) {
	case int64:
		return min(max(value, math.MinInt32), math.MaxInt32)
	case []any:
		for i, item := range value {
			value[i] = clamp(item)
		}
	case map[string]any:
		for name, item := range value {
			value[name] = clamp(item)
		}
	}
	return value
}
