// Package importer makes a scenario from a HAR file, curl commands or an access
// log. It runs nothing, and opens no file or socket.
//
// HAR and Curl read a list of requests, which becomes one flow. AccessLog samples
// a log, and makes a flow for each endpoint. Credentials are replaced on the way.
package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/scenario"
)

// Options choose the requests to keep.
type Options struct {
	// AllMethods keeps the requests that may change data too.
	AllMethods bool
	// Hosts are those to keep, each with or without a port.
	Hosts []string
}

// An Import is a scenario, and what its user should know.
type Import struct {
	Scenario scenario.Scenario
	// Read counts the input's requests, and Kept those that the scenario stands for.
	Read, Kept int64
	// Base is the URL that the paths were under. A log has none.
	Base string
	// Insecure means that certificates were not checked.
	Insecure bool
	// Variables must be set before a run.
	Variables []Variable
	// Traffic is the rate of the kept requests of a log.
	Traffic *Traffic
	Notes   []string

	omitted map[string]*omission
}

// A Variable stands for a credential.
type Variable struct{ Name, Meaning string }

// An omission is the requests that were left out for one reason.
type omission struct {
	count    int64
	examples []string
}

const maxExamples = 5

// Reasons that the readers share.
const (
	mayChangeData = "with a method that may change data; --all-methods keeps them"
	otherMethod   = "with a method that a scenario cannot send"
	otherHost     = "for other hosts; --host chooses"
	stream        = "for a WebSocket or a stream of events"
)

// leaveOut counts a request. The example must hold no credential.
func (im *Import) leaveOut(reason, example string) {
	o := im.omitted[reason]
	if o == nil {
		if im.omitted == nil {
			im.omitted = map[string]*omission{}
		}
		o = new(omission)
		im.omitted[reason] = o
	}
	o.count++
	if example != "" && len(o.examples) <= maxExamples && !slices.Contains(o.examples, example) {
		o.examples = append(o.examples, example)
	}
}

// LeftOut has a line for each reason why requests were left out, the commonest first.
func (im *Import) LeftOut() (lines []string) {
	reasons := slices.SortedFunc(maps.Keys(im.omitted), func(a, b string) int {
		return cmp.Or(cmp.Compare(im.omitted[b].count, im.omitted[a].count), cmp.Compare(a, b))
	})
	for _, reason := range reasons {
		o := im.omitted[reason]
		line := format.Count(o.count) + " " + reason
		if examples := slices.Clone(o.examples); len(examples) > 0 {
			if len(examples) > maxExamples {
				examples[maxExamples] = "..."
			}
			line += " (" + strings.Join(examples, ", ") + ")"
		}
		lines = append(lines, format.Printable(line))
	}
	return lines
}

func (im *Import) nothingKept() error {
	if len(im.omitted) == 0 {
		return errors.New("it has no requests")
	}
	return errors.New("it has no request to replay. Left out:\n  " + strings.Join(im.LeftOut(), "\n  "))
}

// Marshal returns the scenario's file, which names its variables in a comment.
func (im *Import) Marshal() ([]byte, error) {
	var file bytes.Buffer
	if im.Traffic != nil {
		fmt.Fprintf(&file, "# The log had %s.\n", im.Traffic)
	}
	for _, v := range im.Variables {
		fmt.Fprintf(&file, "# Set %s to %s.\n", v.Name, v.Meaning)
	}
	text, err := im.Scenario.Marshal()
	if file.Write(text); file.Len() > scenario.MaxFileSize {
		return nil, fmt.Errorf("the scenario would be over the limit of %d MiB; import fewer requests", scenario.MaxFileSize>>20)
	}
	return file.Bytes(), err
}

// refuses returns the reason not to replay a method, if there is one.
func (o Options) refuses(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return ""
	}
	switch {
	case !new(scenario.Step).SetRequest(method, "/"):
		return otherMethod
	case !o.AllMethods:
		return mayChangeData
	}
	return ""
}

// hostIndex finds host in o.Hosts, or returns -1.
func (o Options) hostIndex(host string) int {
	return slices.IndexFunc(o.Hosts, func(wanted string) bool {
		return strings.EqualFold(wanted, host) || strings.EqualFold(wanted, withoutPort(host))
	})
}

func withoutPort(host string) string {
	if _, port, err := net.SplitHostPort(host); err == nil {
		return strings.TrimSuffix(host, ":"+port)
	}
	return host
}

// unique returns name, with a number after it if it is taken.
func unique(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", name, n)
	}
	return candidate
}
