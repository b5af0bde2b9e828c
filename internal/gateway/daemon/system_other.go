//go:build !unix

package daemon

import (
	"os"
	"time"
)

// This system has no SIGUSR1, SIGUSR2 or systemd.

func notifyOfUpgrades(chan<- os.Signal) {}

func notifyOfRotations(chan<- os.Signal) {}

func systemClock() time.Duration { return 0 }
