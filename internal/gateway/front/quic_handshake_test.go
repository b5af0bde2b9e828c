package front

import (
	"context"
	"net"
	"testing"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/wait"
)

func TestQUICHandshakesAreLimitedInAllAndForEachProvedClient(t *testing.T) {
	l := &quicListener{Listener: &Listener{open: context.Background()}}
	l.settings.Store(&Settings{Listener: &config.Listener{HTTP3: true, TLS: &config.ListenerTLS{}}, Report: func(Trouble, error) {}})
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	wantAdmitted := func(tries, want int, client byte, proved bool) {
		t.Helper()
		got := 0
		for range tries {
			from := &quic.ClientInfo{RemoteAddr: &net.UDPAddr{IP: net.IPv4(192, 0, 2, client)}, AddrVerified: proved}
			if _, err := l.beginHandshake(ctx, from); err == nil {
				got++
			}
		}
		if got != want {
			t.Errorf("%d of %d from client %d were admitted, want %d", got, tries, client, want)
		}
	}

	wantAdmitted(maxHandshakesPerClient, maxHandshakesPerClient, 1, false)
	for client := range byte(maxQUICHandshakes/maxHandshakesPerClient - 1) {
		wantAdmitted(maxHandshakesPerClient+1, maxHandshakesPerClient, client, true)
	}
	wantAdmitted(1, 0, 200, true)

	abandon()
	wait.Until(t, "all have ended", func() bool { return l.Troubles(HandshakeAbandoned) == maxQUICHandshakes })
	if n := &l.handshakes; n.total != 0 || len(n.byClient) != 0 {
		t.Errorf("%d handshakes of %d clients are still counted", n.total, len(n.byClient))
	}
}
