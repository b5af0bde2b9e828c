package child

import (
	"os/exec"
	"syscall"
)

// DieWithParent has cmd get the signal when this process ends.
func DieWithParent(cmd *exec.Cmd, signal syscall.Signal) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: signal}
}
