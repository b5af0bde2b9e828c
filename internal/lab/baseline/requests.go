package baseline

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
)

const adviceOnRequests = "send the same requests, or save a new baseline"

// CheckRequests refuses other flows, another method or path, or a stream that is left
// at another point than in the baseline at path. The scheme, host and port may differ,
// since CI seldom starts a service at the same address twice.
func CheckRequests(path string, was, is load.Setup) error {
	const paths = "on one set of methods and paths"
	both := func(describe func(load.Setup) string) term { return term{describe(was), describe(is)} }
	return firstDifference(path, adviceOnRequests,
		both(describeFlows),
		both(func(s load.Setup) string {
			withoutQuery, _, _ := strings.Cut(pathAndQuery(s.URL), "?")
			return "on " + s.Method + " " + withoutQuery
		}),
		both(func(s load.Setup) string { return "on " + format.Plural(int64(s.Targets), "target") }),
		term{paths, either(was.Paths == "" || was.Paths == is.Paths, paths, "on another")},
		both(func(s load.Setup) string {
			return either(s.Stream.Events > 0, fmt.Sprint("with --stream-events ", s.Stream.Events), "without --stream-events")
		}),
		both(func(s load.Setup) string {
			return either(s.Stream.Duration > 0, fmt.Sprint("with --stream-duration ", s.Stream.Duration), "without --stream-duration")
		}),
	)
}

// checkTarget also refuses another query, and the same requests sent in another way.
func checkTarget(path string, was, is load.Setup) error {
	if err := CheckRequests(path, was, is); err != nil {
		return err
	}
	both := func(describe func(load.Setup) string) term { return term{describe(was), describe(is)} }
	return firstDifference(path, adviceOnRequests,
		both(func(s load.Setup) string { return "with --accept-encoding " + cmp.Or(s.AcceptEncoding, "none") }),
		both(func(s load.Setup) string { return "on " + s.Method + " " + pathAndQuery(s.URL) }),
		both(func(s load.Setup) string { return either(s.HTTP2, "with --http2", "without --http2") }),
		both(func(s load.Setup) string { return either(s.NoKeepAlive, "with --no-keepalive", "with keep-alive") }),
		both(func(s load.Setup) string { return "with --expect-status " + s.Expect }),
	)
}

func describeFlows(s load.Setup) string {
	var flows []string
	for _, flow := range s.Flows {
		flows = append(flows, fmt.Sprintf("%s (%s: %s)", flow.Name, format.Percent(flow.Share), strings.Join(flow.Steps, ", ")))
	}
	return either(len(flows) > 0, "on the flows "+strings.Join(flows, ", "), "without --scenario")
}

// pathAndQuery takes a URL that may hold placeholders, which net/url would escape.
func pathAndQuery(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	if at := strings.IndexAny(url, "/?"); at >= 0 {
		return "/" + strings.TrimPrefix(url[at:], "/")
	}
	return "/"
}
