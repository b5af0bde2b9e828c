// Package rpc turns JSON into gRPC messages and back, for methods that are known
// only at run time. It opens no socket.
package rpc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/format/spelling"
)

// maxSchemaSize bounds a descriptor set, and all that reflection returns for one service.
const maxSchemaSize = 64 << 20

var errSchemaTooLarge = fmt.Errorf("the descriptors may be at most %d MiB", maxSchemaSize>>20)

// A Name is a method's service, with its package, and its own name.
type Name struct{ Service, Method string }

// ParseName reads shop.Orders/Get or shop.Orders.Get.
func ParseName(text string) (Name, error) {
	text = strings.TrimPrefix(text, "/")
	if i := strings.LastIndexAny(text, "./"); i >= 0 {
		if n := (Name{text[:i], text[i+1:]}); protoreflect.FullName(n.Service).IsValid() && protoreflect.Name(n.Method).IsValid() {
			return n, nil
		}
	}
	return Name{}, fmt.Errorf("%.80q is not a gRPC method; write package.Service/Method", text)
}

// Path returns the request target of a call.
func (n Name) Path() string { return "/" + n.Service + "/" + n.Method }

// A Schema describes some services and their messages.
type Schema struct{ files *protoregistry.Files }

// ReadSchema reads a descriptor set, as protoc and buf write it.
func ReadSchema(path string) (*Schema, error) {
	data, err := files.ReadFile(path, maxSchemaSize, errSchemaTooLarge)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	const advice = "write one with protoc --include_imports --descriptor_set_out=FILE, or buf build -o FILE"
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(data, &set) != nil || len(set.File) == 0 {
		return nil, fmt.Errorf("%s is not a descriptor set; %s", path, advice)
	}
	if missing := missingImport(set.File); missing != "" {
		return nil, fmt.Errorf("%s lacks the import %.80q; %s", path, missing, advice)
	}
	schema, err := newSchema(set.File)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return schema, nil
}

// missingImport returns a file that one of set imports and that is not in it, or "".
func missingImport(set []*descriptorpb.FileDescriptorProto) string {
	have := map[string]bool{}
	for _, file := range set {
		have[file.GetName()] = true
	}
	for _, file := range set {
		if i := slices.IndexFunc(file.Dependency, func(name string) bool { return !have[name] }); i >= 0 {
			return file.Dependency[i]
		}
	}
	return ""
}

// newSchema takes a file that is repeated only once.
func newSchema(set []*descriptorpb.FileDescriptorProto) (*Schema, error) {
	slices.SortStableFunc(set, func(a, b *descriptorpb.FileDescriptorProto) int { return strings.Compare(a.GetName(), b.GetName()) })
	set = slices.CompactFunc(set, func(a, b *descriptorpb.FileDescriptorProto) bool { return a.GetName() == b.GetName() })
	// Servers often cannot supply files that hold only options, which no call needs.
	registry, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&descriptorpb.FileDescriptorSet{File: set})
	if err != nil {
		return nil, fmt.Errorf("the descriptors are not valid: %s", format.Printable(err.Error()))
	}
	return &Schema{registry}, nil
}

// Method finds a method, or says which was probably meant.
func (s *Schema) Method(name Name) (*Method, error) {
	found, _ := s.files.FindDescriptorByName(protoreflect.FullName(name.Service))
	service, ok := found.(protoreflect.ServiceDescriptor)
	if !ok {
		var known []string
		for file := range s.files.RangeFiles {
			for i := range file.Services().Len() {
				known = append(known, string(file.Services().Get(i).FullName()))
			}
		}
		return nil, unknownService(name.Service, known)
	}
	methods := service.Methods()
	method := methods.ByName(protoreflect.Name(name.Method))
	if method == nil {
		known := make([]string, methods.Len())
		for i := range known {
			known[i] = string(methods.Get(i).Name())
		}
		return nil, fmt.Errorf("%s has no method %q; %s", name.Service, name.Method, suggest(name.Method, known))
	}
	for _, message := range []protoreflect.MessageDescriptor{method.Input(), method.Output()} {
		if message.IsPlaceholder() {
			return nil, fmt.Errorf("the descriptors lack the message %s; give a whole set with --protoset", message.FullName())
		}
	}
	return &Method{method, dynamicpb.NewTypes(s.files)}, nil
}

// ErrNoService means that neither a schema nor its server has a service of the name.
var ErrNoService = errors.New("there is no gRPC service")

func unknownService(name string, known []string) error {
	// The likeliest slip is to leave out the package.
	if i := slices.IndexFunc(known, func(full string) bool { return strings.HasSuffix(full, "."+name) }); i >= 0 {
		return fmt.Errorf("%w %q; did you mean %q?", ErrNoService, name, known[i])
	}
	return fmt.Errorf("%w %q; %s", ErrNoService, name, suggest(name, known))
}

// suggest names the known word that was probably meant, or else lists them.
func suggest(word string, known []string) string {
	slices.Sort(known)
	if nearest := spelling.Nearest(word, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(known) == 0 {
		return "there are none"
	}
	return format.Printable(fmt.Sprintf("choose from %.400s", format.List(known, "and")))
}
