package apptest

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that panics or times out from leaving its server behind.
// The signal is one on which a server ends its workers too.
func dieWithParent(process *exec.Cmd) {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT}
}
