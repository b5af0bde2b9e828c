//go:build !linux

package apptest

import "os/exec"

func dieWithParent(*exec.Cmd) {}
