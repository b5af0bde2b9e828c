package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"example.com/plateau/internal/testkit/namespace"
)

// isolate runs this program again in a network namespace that has nothing but loopback, and returns its
// exit code. There it is root, so it may use any port, and the addresses that a config names for clients.
func isolate(ctx context.Context, plateau string) (int, error) {
	cmd := namespace.Self(ctx, unix.CLONE_NEWNET, isolatedVariable+"="+plateau)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := namespace.Run(cmd); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

// raiseLoopback refuses to run where there is a way out.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("%s is set, but the interface %s is up", isolatedVariable, i.Name)
		}
	}
	// A closed connection holds its port for a minute, and a later config may name one such as 33080.
	// The range is this namespace's own. Where it cannot be changed, such a clash is only rare.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("51000 65535"), 0)
	return configureInterface("lo", unix.SIOCSIFFLAGS, func(r *unix.Ifreq) error {
		r.SetUint16(unix.IFF_UP)
		return nil
	})
}

// addToLoopback lets a client send from an address.
func addToLoopback(addr netip.Addr) error {
	if addr.IsLoopback() {
		return nil
	}
	label := fmt.Sprintf("lo:%x", addr.AsSlice())
	return errors.Join(
		configureInterface(label, unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(addr.AsSlice()) }),
		configureInterface(label, unix.SIOCSIFNETMASK, func(r *unix.Ifreq) error { return r.SetInet4Addr(net.CIDRMask(32, 32)) }),
	)
}

func configureInterface(name string, operation uint, fill func(*unix.Ifreq) error) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	if err := fill(request); err != nil {
		return err
	}
	return os.NewSyscallError("configuring "+name, unix.IoctlIfreq(fd, operation, request))
}
