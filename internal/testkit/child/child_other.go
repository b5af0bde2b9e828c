//go:build !linux

package child

import (
	"os/exec"
	"syscall"
)

// DieWithParent does nothing: only Linux offers it.
func DieWithParent(*exec.Cmd, syscall.Signal) {}
