package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"time"

	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/gateway/admin"
	"example.com/plateau/internal/sys/handover"
)

// UpgradeTimeout is how long a new process may take to be ready.
const UpgradeTimeout = time.Minute

// Reloaded is the reply to POST /reload.
type Reloaded struct {
	Hash string `json:"hash"`
	// Changed says that the file's text differs from the last one's.
	Changed  bool     `json:"changed"`
	Warnings []string `json:"warnings,omitempty"`
}

// Upgraded is the reply to POST /upgrade.
type Upgraded struct {
	PID    int `json:"pid"`
	OldPID int `json:"old_pid"`
}

// answer serves a change: 422 if the config is wrong, 409 if anything else is.
func answer[Result any](change func() (Result, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		result, err := change()
		if _, wrong := errors.AsType[ConfigError](err); wrong {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			admin.WriteJSON(w, result)
		}
	})
}

func (d *daemon) reload() (_ Reloaded, err error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	defer func() {
		if err != nil {
			d.Log.Error("reload failed; the old config keeps serving", "error", err)
		}
	}()
	if d.serving.Err() != nil {
		return Reloaded{}, gateway.ErrDraining
	}
	if d.File == "" {
		return Reloaded{}, errors.New("the gateway was started without --config, so it has no file to read")
	}

	d.systemd.reloading()
	defer d.systemd.ready()
	old := d.gateway.Config()
	if err := d.gateway.ReloadFrom(d.load); err != nil {
		return Reloaded{}, err
	}
	cfg := d.gateway.Config()
	d.Log.Info("reloaded", "hash", cfg.Hash)
	d.announce()
	return Reloaded{cfg.Hash, cfg.Hash != old.Hash, cfg.Warnings}, nil
}

func (d *daemon) reopenLogs() {
	if err := d.gateway.ReopenLogs(); err != nil {
		d.Log.Error("cannot reopen the access log; still writing to the old file", "error", err)
	} else {
		d.Log.Info("logs reopened")
	}
}

// upgrade runs the command line again, with whatever binary is now at its path.
func (d *daemon) upgrade() (_ Upgraded, err error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	d.handing.Lock()
	defer d.handing.Unlock()
	defer func() {
		if err != nil {
			d.Log.Error("upgrade failed; this process keeps serving", "error", err)
		}
	}()
	if d.serving.Err() != nil {
		return Upgraded{}, gateway.ErrDraining
	}
	if os.Getpid() == 1 {
		return Upgraded{}, errors.New("the gateway is process 1, whose exit would end its container; replace the container instead")
	}

	ctx, cancel := context.WithTimeoutCause(d.serving, UpgradeTimeout, fmt.Errorf("the new process was not ready within %v", UpgradeTimeout))
	defer cancel()
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	state := d.gateway.HandoverState()
	freeUDP, err := handover.Start(ctx, cmd, handover.Sockets{Listeners: state.Sockets, UDP: state.UDPSockets}, state.Overrides)
	if err != nil {
		return Upgraded{}, err
	}
	go func() {
		if d.gateway.ReleaseUDP(); d.udpFree != nil {
			<-d.udpFree // the process before this one may still be reading
		}
		freeUDP()
	}()

	d.successor = cmd.Process
	d.gateway.ReleaseAdmin()
	d.systemd.replacedBy(cmd.Process.Pid)
	if err := d.writePID(cmd.Process.Pid); err != nil {
		d.Log.Error(err.Error())
	}
	d.Log.Info("upgraded", "pid", cmd.Process.Pid, "old_pid", os.Getpid())
	d.leave()
	return Upgraded{cmd.Process.Pid, os.Getpid()}, nil
}
