// Package stack holds call stacks from another Go program, and tells that
// program's own code from its libraries.
package stack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Frame is one call.
type Frame struct {
	Function, File string
	Line           int
}

// String returns the function and its file:line, or nothing for the zero Frame.
func (f Frame) String() string {
	if f.Function == "" {
		return ""
	}
	return fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)
}

// Short returns a function's name without the folders of its package.
func Short(function string) string {
	// Type arguments may have slashes of their own.
	head, _, _ := strings.Cut(function, "[")
	return function[strings.LastIndexByte(head, '/')+1:]
}

// standardRoots are listed because a module's name need not have a dot.
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin
	reflect regexp runtime slices sort strconv strings structs sync syscall testing text time unicode unique vendor weak`)

// Standard reports whether f is in Go's standard library.
func (f Frame) Standard() bool {
	end := strings.IndexAny(f.Function, "./")
	if end < 0 {
		return true // assembly, such as aeshashbody
	}
	element, _, hasPath := strings.Cut(f.Function, "/")
	if hasPath && strings.Contains(element, ".") && !strings.ContainsAny(element, "[(") {
		return false // a host name, such as go.uber.org
	}
	return slices.Contains(standardRoots, f.Function[:end])
}

// Own reports whether f is neither in the standard library nor in a dependency.
func (f Frame) Own() bool {
	// -trimpath gives a module that is replaced by a local folder the version that go.mod asks for.
	local := strings.Contains(f.File, "@v0.0.0/") || strings.Contains(f.File, "-00010101000000-000000000000/")
	fetched := strings.Contains(f.File, "@v") && !local || strings.Contains(f.File, "/vendor/")
	return strings.HasPrefix(f.Function, "main.") || !f.Standard() && !fetched
}

// A Stack has its innermost call first.
type Stack []Frame

// Has reports whether the name of any function contains any of parts.
func (s Stack) Has(parts ...string) bool {
	return slices.ContainsFunc(s, func(f Frame) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(f.Function, part) })
	})
}

// Calls reports whether a function of exactly this name is on the stack.
func (s Stack) Calls(function string) bool {
	return slices.ContainsFunc(s, func(f Frame) bool { return f.Function == function })
}

// InHandler reports whether s is within a handler of net/http, gRPC or fasthttp.
func (s Stack) InHandler() bool {
	// fasthttp calls its handler straight from the connection's loop.
	if i := slices.IndexFunc(s, func(f Frame) bool { return strings.Contains(f.Function, "fasthttp.(*Server).serveConn") }); i > 0 {
		return !s[i-1].Standard() && !strings.Contains(s[i-1].Function, "valyala/fasthttp.")
	}
	return s.Has("net/http.serverHandler.ServeHTTP", "net/http.HandlerFunc.ServeHTTP", "erverConn).runHandler", "grpc.(*Server).handleStream")
}

// WaitsForLock reports whether s is taking a mutex.
func (s Stack) WaitsForLock() bool {
	return s.Has("sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock")
}

// runtimePrefixes name the packages where any goroutine may wait, whatever it is for.
var runtimePrefixes = strings.Fields("runtime. internal/ syscall. sync. time. io. bufio. bytes. net. crypto/tls.")

// Site returns the frame that a reader would open first: the innermost in the
// program's own code, or else in a dependency, or else above the runtime.
func (s Stack) Site() Frame {
	for _, suits := range []func(Frame) bool{
		Frame.Own,
		func(f Frame) bool { return !f.Standard() },
		func(f Frame) bool {
			return !slices.ContainsFunc(runtimePrefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
		},
	} {
		if i := slices.IndexFunc(s, suits); i >= 0 {
			return s[i]
		}
	}
	return s.Entry()
}

// Entry returns the function that the goroutine was started with.
func (s Stack) Entry() Frame {
	for _, f := range slices.Backward(s) {
		if f.Function != "runtime.goexit" && !strings.Contains(f.Function, ".gowrap") {
			return f
		}
	}
	return Frame{}
}

// A Sample is an amount of something, such as goroutines or bytes, at a stack.
type Sample struct {
	Stack Stack
	Value float64
}

// A Profile is samples of one unit.
type Profile []Sample

// Total adds up the samples.
func (p Profile) Total() (total float64) {
	for _, s := range p {
		total += s.Value
	}
	return total
}

// Where returns the samples whose stacks match.
func (p Profile) Where(match func(Stack) bool) (matching Profile) {
	for _, s := range p {
		if match(s.Stack) {
			matching = append(matching, s)
		}
	}
	return matching
}

// Under returns the samples whose stacks have any of parts.
func (p Profile) Under(parts ...string) Profile {
	return p.Where(func(s Stack) bool { return s.Has(parts...) })
}

// Since returns how the amounts have changed from an earlier profile.
func (p Profile) Since(earlier Profile) Profile {
	change := slices.Clone(p)
	for _, s := range earlier {
		change = append(change, Sample{s.Stack, -s.Value})
	}
	return change
}

// GroupBy splits p by a key of each stack.
func GroupBy[K comparable](p Profile, key func(Stack) K) map[K]Profile {
	groups := map[K]Profile{}
	for _, s := range p {
		k := key(s.Stack)
		groups[k] = append(groups[k], s)
	}
	return groups
}

// Top returns the total of the heaviest site, with its heaviest stack. Sites in
// the program's own code come before all others.
func (p Profile) Top() (top Sample) {
	if own := p.Where(func(s Stack) bool { return s.Site().Own() }); own.Total() > 0 {
		p = own
	}
	for site, group := range GroupBy(p, Stack.Site) {
		total := group.Total()
		if total < top.Value || total == top.Value && site.String() >= top.Stack.Site().String() {
			continue
		}
		heaviest := slices.MaxFunc(group, func(a, b Sample) int { return cmp.Compare(a.Value, b.Value) })
		top = Sample{heaviest.Stack, total}
	}
	return top
}
