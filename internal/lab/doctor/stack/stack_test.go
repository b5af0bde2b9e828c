package stack

import "testing"

func TestWhoseCode(t *testing.T) {
	for _, c := range []struct {
		frame         Frame
		standard, own bool
	}{
		{Frame{"main.handle.func1", "/app/main.go", 1}, false, true},
		{Frame{"main.main", "/go/pkg/mod/example.com/app@v1.0.0/main.go", 1}, false, true},
		{Frame{"orders/internal/store.Get", "orders/internal/store/get.go", 1}, false, true},
		{Frame{"orders.Get[go.shape.*example.com/x.T]", "orders/get.go", 1}, false, true},
		{Frame{"go.example.com/orders.Get", "/src/get.go", 1}, false, true},
		{Frame{"example.com/shop.Get", "example.com/shop@v0.0.0/get.go", 1}, false, true},
		{Frame{"example.com/lib.Get", "example.com/lib@v0.0.0-20260101000000-8e17ce617db3/get.go", 1}, false, false},
		{Frame{"go.uber.org/zap.New", "/go/pkg/mod/go.uber.org/zap@v1.27.0/logger.go", 1}, false, false},
		{Frame{"github.com/lib/pq.Open", "/app/vendor/github.com/lib/pq/conn.go", 1}, false, false},
		{Frame{"net/http.(*conn).serve", "net/http/server.go", 1}, true, false},
		{Frame{"slices.Sort[go.shape.*example.com/x.T]", "slices/sort.go", 1}, true, false},
		{Frame{"aeshashbody", "runtime/asm_amd64.s", 1}, true, false},
	} {
		if c.frame.Standard() != c.standard || c.frame.Own() != c.own {
			t.Errorf("%v: standard %t, own %t", c.frame, c.frame.Standard(), c.frame.Own())
		}
	}
}

var (
	parked  = Frame{"runtime.gopark", "runtime/proc.go", 1}
	read    = Frame{"net.(*conn).Read", "net/net.go", 2}
	serve   = Frame{"net/http.(*conn).serve", "net/http/server.go", 3}
	library = Frame{"example.com/lib.Do", "example.com/lib@v1.0.0/do.go", 4}
	handler = Frame{"main.handle", "main.go", 5}
	wrapper = Frame{"main.logged", "main.go", 6}
)

func TestSiteIsWhatAReaderWouldOpen(t *testing.T) {
	for want, s := range map[Frame]Stack{
		handler: {parked, read, library, handler, wrapper, serve},
		library: {parked, read, library, serve},
		serve:   {parked, read, serve},
		parked:  {parked},
		{}:      nil,
	} {
		if got := s.Site(); got != want {
			t.Errorf("site of %v is %v, want %v", s, got, want)
		}
	}
}

func TestTopAddsUpBySiteAndPrefersOwnCode(t *testing.T) {
	before := Profile{{Stack{wrapper}, 50}}
	after := Profile{{Stack{serve}, 100}, {Stack{read, handler}, 3}, {Stack{parked, handler}, 4}, {Stack{wrapper}, 55}}
	if top := after.Since(before).Top(); top.Value != 7 || top.Stack[0] != parked {
		t.Errorf("top is %v", top)
	}
}

func TestShort(t *testing.T) {
	if got := Short("example.com/a/b.F[example.com/c.T]"); got != "b.F[example.com/c.T]" {
		t.Error(got)
	}
}

func TestInHandler(t *testing.T) {
	fast := Frame{Function: "github.com/valyala/fasthttp.(*Server).serveConn"}
	for _, c := range []struct {
		stack Stack
		want  bool
	}{
		{Stack{read, handler, {Function: "net/http.serverHandler.ServeHTTP"}, serve}, true},
		{Stack{read, wrapper, serve}, false},
		{Stack{read, handler, fast}, true},
		{Stack{read, wrapper, {Function: "bufio.(*Reader).Peek"}, fast}, false},
	} {
		if c.stack.InHandler() != c.want {
			t.Errorf("%v: want %t", c.stack, c.want)
		}
	}
}
