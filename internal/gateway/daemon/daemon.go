// Package daemon runs a gateway as a process: it answers signals, tells systemd,
// follows the config file, and hands over to a new binary.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/files"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/sys/handover"
	"example.com/plateau/memlimit"
)

const watchInterval = 500 * time.Millisecond

// Options are what the command line says.
type Options struct {
	// Load returns the config as it is now.
	Load func() (*config.Config, error)
	// File is what Load reads. Empty means that the config cannot change.
	File string
	// Watch reloads whenever File has changed.
	Watch bool
	// PIDFile names the process that is in charge. Empty means none.
	PIDFile string
	Log     *slog.Logger
	Stdout  io.Writer
}

// A ConfigError is an error of Load.
type ConfigError struct{ error }

type daemon struct {
	Options
	gateway *gateway.Gateway
	systemd systemd
	// serving is done once the process is on its way out.
	serving context.Context
	leave   context.CancelFunc

	// turn is held by the start, by a reload and by an upgrade. The drain does not
	// wait for it, since reading a file can hang.
	turn sync.Mutex
	// handing is held while a successor starts.
	handing   sync.Mutex
	successor *os.Process
	// udpFree is nil unless a predecessor has passed on UDP sockets.
	udpFree <-chan struct{}
}

// Run serves until the process is told to stop, or has been replaced.
func Run(options Options) error {
	// A log whose reader is stuck must not hold up a reload or the way out.
	var queue *logs.Queue
	queue, options.Log = logs.NewQueue(options.Log)
	defer queue.Close()
	d := &daemon{Options: options, systemd: systemd{os.Getenv("NOTIFY_SOCKET"), options.Log}}
	d.serving, d.leave = context.WithCancel(context.Background())
	defer d.leave()

	reloads, upgrades, stops := make(chan os.Signal, 1), make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(reloads, syscall.SIGHUP)
	notifyOfUpgrades(upgrades)
	rotations := make(chan os.Signal, 1)
	notifyOfRotations(rotations)
	// A log's reader that goes away must not take the gateway with it.
	signal.Ignore(syscall.SIGPIPE)
	// quic-go would write this to stderr. The gateway has its own, in the log.
	if err := os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"); err != nil {
		return err
	}

	memory := memlimit.Start(memlimit.Config{Logger: d.Log})
	defer memory.Stop()
	watcher := files.Watcher{Paths: []string{d.File}, Settle: files.UntilSettled}
	watcher.MarkLoaded()
	if err := d.start(memory, stops); err != nil {
		return err
	}

	// Both report to the log, which is all that a signal's sender can read.
	reload, upgrade := func() { _, _ = d.reload() }, func() { _, _ = d.upgrade() }
	go d.onEach(reloads, reload)
	go d.onEach(upgrades, upgrade)
	go d.onEach(rotations, d.reopenLogs)
	if d.Watch {
		go watcher.Run(d.serving, watchInterval, func() error { reload(); return nil }, nil)
	}
	d.awaitEnd(stops)
	return nil
}

func (d *daemon) onEach(signals <-chan os.Signal, act func()) {
	for {
		select {
		case <-signals:
			act()
		case <-d.serving.Done():
			return
		}
	}
}

// start starts the gateway, and says so to whoever started the process.
func (d *daemon) start(memory *memlimit.Governor, stops chan<- os.Signal) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	predecessor := handover.Find()
	if predecessor == nil {
		if err := d.open(gateway.HandoverState{}, memory, stops); err != nil {
			return err
		}
		if err := d.writePID(os.Getpid()); err != nil {
			d.leave()
			return errors.Join(err, d.gateway.Shutdown(d.serving))
		}
		d.announce()
		d.systemd.ready()
		return nil
	}

	var state gateway.HandoverState
	sockets, err := predecessor.Inherit(&state.Overrides)
	if err == nil {
		d.udpFree = predecessor.UDPFree()
		state.Sockets, state.UDPSockets, state.UDPFree = sockets.Listeners, sockets.UDP, d.udpFree
		err = d.open(state, memory, stops)
	}
	if err != nil {
		predecessor.Fail(err)
		return err
	}
	d.announce()
	predecessor.Ready()
	for _, unused := range state.Sockets {
		unused.Close()
	}
	for _, unused := range state.UDPSockets {
		unused.Close()
	}
	return nil
}

func (d *daemon) open(inherited gateway.HandoverState, memory *memlimit.Governor, stops chan<- os.Signal) error {
	cfg, err := d.load()
	if err != nil {
		return err
	}
	// Until now there was nothing to drain, and the signals could end the process.
	signal.Notify(stops, syscall.SIGTERM, os.Interrupt)
	d.gateway, err = gateway.Start(cfg, gateway.Options{
		Log: d.Log, Memory: memory, Stdout: d.Stdout, Inherited: inherited,
		AdminRoutes: map[string]http.Handler{
			"POST /reload":  answer(d.reload),
			"POST /upgrade": answer(d.upgrade),
			// These are here because importing pprof also adds them to http.DefaultServeMux,
			// which package gateway must not do to someone's program.
			"GET /debug/pprof/":        http.HandlerFunc(pprof.Index),
			"GET /debug/pprof/profile": http.HandlerFunc(pprof.Profile),
			"GET /debug/pprof/trace":   http.HandlerFunc(pprof.Trace),
		},
	})
	return err
}

func (d *daemon) load() (*config.Config, error) {
	cfg, err := d.Load()
	if err != nil {
		return nil, ConfigError{err}
	}
	return cfg, nil
}

func (d *daemon) announce() {
	cfg := d.gateway.Config()
	for _, warning := range cfg.Warnings {
		d.Log.Warn(warning)
	}
	if addr := d.gateway.AdminAddr(); addr != nil {
		d.Log.Info("admin listening", "address", addr.String())
	}
	for _, l := range cfg.Listeners {
		details := []any{"address", d.gateway.Addr(l.Name).String(), "listener", l.Name, "tls", l.TLS != nil}
		if l.HTTP3 {
			details = append(details, "http3", true)
		}
		d.Log.Info("listening", details...)
	}
}

// writePID replaces the file in one step, so that it is never read half written.
func (d *daemon) writePID(pid int) error {
	if d.PIDFile == "" {
		return nil
	}
	if err := files.WriteAtomic(d.PIDFile, fmt.Appendln(nil, pid), 0o644); err != nil {
		return fmt.Errorf("cannot write the PID file %s: %w", d.PIDFile, err)
	}
	return nil
}
