//go:build !linux

package main

import (
	"context"
	"errors"
	"net/netip"
)

var errNotLinux = errors.New("this needs Linux, for its network namespaces")

func isolate(context.Context, string) (int, error) { return 0, errNotLinux }
func raiseLoopback() error                         { return errNotLinux }
func addToLoopback(netip.Addr) error               { return errNotLinux }
