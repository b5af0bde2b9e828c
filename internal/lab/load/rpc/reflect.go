package rpc

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// The numbers of the fields in reflection's requests and replies, which both versions share.
const (
	askFileByName   = 3
	askFileOfSymbol = 4
	askServices     = 7
	replyFiles      = 4
	replyServices   = 6
)

// maxImportsAsked bounds the calls for files that a server did not send unasked.
const maxImportsAsked = 1000

// A Caller sends one message to a path, and returns the first of the reply.
type Caller func(path string, message []byte) ([]byte, error)

// ErrUnimplemented is what a Caller returns when the server has no such method.
var ErrUnimplemented = errors.New("the server has no gRPC reflection; turn that on, or give a descriptor set with --protoset")

type reflector struct {
	call    Caller
	version string
	files   []*descriptorpb.FileDescriptorProto
	size    int
}

// Reflect asks a server to describe one of its services.
func Reflect(call Caller, service string) (*Schema, error) {
	r := &reflector{call: call, version: "v1"}
	listed, err := r.ask(askServices, "*", replyServices)
	if errors.Is(err, ErrUnimplemented) {
		r.version = "v1alpha"
		listed, err = r.ask(askServices, "*", replyServices)
	}
	if err == nil {
		err = r.fetch(askFileOfSymbol, service)
	}
	if err != nil {
		return nil, err
	}
	if len(r.files) == 0 {
		var known []string
		for _, name := range fieldsOf(listed, 1) {
			known = append(known, string(name))
		}
		if slices.Contains(known, service) {
			return nil, fmt.Errorf("the server lists %s but does not describe it; give a descriptor set with --protoset", service)
		}
		return nil, unknownService(service, known)
	}
	// An empty file stands in for one that was asked for, so that it is asked for once.
	var asked []*descriptorpb.FileDescriptorProto
	for len(asked) < maxImportsAsked {
		missing := missingImport(slices.Concat(r.files, asked))
		if missing == "" {
			return newSchema(r.files)
		}
		asked = append(asked, &descriptorpb.FileDescriptorProto{Name: &missing})
		if err := r.fetch(askFileByName, missing); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s has over %d imports; give a descriptor set with --protoset", service, maxImportsAsked)
}

// ask returns the items of the answer, and none if the server has not found any.
func (r *reflector) ask(question protowire.Number, subject string, answer protowire.Number) ([][]byte, error) {
	request := protowire.AppendString(protowire.AppendTag(nil, question, protowire.BytesType), subject)
	reply, err := r.call("/grpc.reflection."+r.version+".ServerReflection/ServerReflectionInfo", request)
	if r.size += len(reply); r.size > maxSchemaSize {
		return nil, errSchemaTooLarge
	}
	return fieldsOf(fieldsOf([][]byte{reply}, answer), 1), err
}

func (r *reflector) fetch(question protowire.Number, subject string) error {
	items, err := r.ask(question, subject, replyFiles)
	for _, item := range items {
		file := new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(item, file); err != nil {
			return fmt.Errorf("reflection gave a damaged descriptor: %w", err)
		}
		r.files = append(r.files, file)
	}
	return err
}

// fieldsOf returns every string or message of one number in messages, up to any damage.
func fieldsOf(messages [][]byte, want protowire.Number) (values [][]byte) {
	for _, rest := range messages {
		for len(rest) > 0 {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				break
			}
			if number == want && kind == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(rest)
				value, _ := protowire.ConsumeBytes(rest[tagSize:])
				values = append(values, value)
			}
			rest = rest[size:]
		}
	}
	return values
}
