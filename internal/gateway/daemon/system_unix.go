//go:build unix

package daemon

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

func notifyOfUpgrades(to chan<- os.Signal) { signal.Notify(to, unix.SIGUSR2) }

func notifyOfRotations(to chan<- os.Signal) { signal.Notify(to, unix.SIGUSR1) }

// systemClock is the monotonic clock as other processes read it.
func systemClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has this clock
	return time.Duration(now.Nano())
}
