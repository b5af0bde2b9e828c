package rpc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// A Method converts the messages of one method. It is safe for concurrent use.
type Method struct {
	descriptor protoreflect.MethodDescriptor
	types      *dynamicpb.Types
}

// Streams reports whether a call may have many replies.
func (m *Method) Streams() bool { return m.descriptor.IsStreamingServer() }

// Frame appends a message to dst as gRPC sends it, after a flag and its length.
func Frame(dst, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, 0), uint32(len(message))), message...)
}

// complaint finds what protojson says before it quotes a value, which may be a secret.
var complaint = regexp.MustCompile(`invalid value for \w+ (field \w+|key)|(duplicate|unknown) field "\w+"|oneof [\w.]+ is already set|required field [\w.]+ not set|invalid [\w.]+ value`)

// Encode appends the body of a call to dst. Empty text is an empty message.
func (m *Method) Encode(dst, text []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(m.descriptor.Input())
	if len(text) > 0 {
		if err := (protojson.UnmarshalOptions{Resolver: m.types}).Unmarshal(text, message); err != nil {
			reason := complaint.FindString(err.Error())
			if reason == "" {
				reason = "a value is of the wrong kind"
			}
			return dst, fmt.Errorf("the body does not fit %s: %s", m.descriptor.Input().FullName(), reason)
		}
	}
	encoded, err := proto.Marshal(message)
	return Frame(dst, encoded), err
}

// Decode appends a reply's message to dst as JSON with no spaces, and with the fields that are zero.
func (m *Method) Decode(dst, encoded []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(m.descriptor.Output())
	if err := proto.Unmarshal(encoded, message); err != nil {
		return dst, fmt.Errorf("the reply is not a %s", m.descriptor.Output().FullName())
	}
	text, err := protojson.MarshalOptions{Resolver: m.types, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return dst, fmt.Errorf("the reply cannot be read as JSON: %w", err)
	}
	compact := bytes.NewBuffer(dst) // protojson varies its spaces on purpose
	err = json.Compact(compact, text)
	return compact.Bytes(), err
}

// CheckFields looks at the names in a request and not at its values, so that it suits a template.
func (m *Method) CheckFields(text []byte) error {
	if len(text) > 0 && !json.Valid(text) {
		return errors.New("the body of a gRPC call must be JSON")
	}
	return checkFields(m.descriptor.Input(), gjson.ParseBytes(text))
}

func checkFields(message protoreflect.MessageDescriptor, object gjson.Result) error {
	// The well-known types have JSON forms of their own.
	if message == nil || !object.IsObject() || message.FullName().Parent() == "google.protobuf" {
		return nil
	}
	fields := message.Fields()
	for key, value := range object.ForEach {
		field := fields.ByJSONName(key.Str)
		if field == nil {
			field = fields.ByTextName(key.Str)
		}
		if field == nil {
			known := make([]string, fields.Len())
			for i := range known {
				known[i] = fields.Get(i).TextName()
			}
			return fmt.Errorf("%s has no field %.80q; %s", message.FullName(), key.Str, suggest(key.Str, known))
		}
		items := []gjson.Result{value}
		if field.IsList() || field.IsMap() {
			items = nil
			for _, item := range value.ForEach {
				items = append(items, item)
			}
		}
		if field.IsMap() {
			field = field.MapValue()
		}
		for _, item := range items {
			if err := checkFields(field.Message(), item); err != nil {
				return err
			}
		}
	}
	return nil
}
