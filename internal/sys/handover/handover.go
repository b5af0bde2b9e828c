// Package handover passes listening sockets from a process to the one that
// replaces it. They stay open throughout, so no connection is refused.
//
// The successor finds a manifest on descriptor 3, answers on descriptor 4, and
// has the sockets from 5 on. Nothing ties the two together afterwards, so the
// successor can be replaced in turn while its predecessor still drains.
//
// UDP sockets come after the listeners, where a program that knows none does not look.
// Only one process can read from them, so a pipe follows them, which the predecessor
// closes when it has stopped.
package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
)

const (
	// variable is set in a successor's environment.
	variable = "PLATEAU_HANDOVER"
	version  = 1

	manifestFD, answerFD, firstSocketFD = 3, 4, 5

	ready     = "ready"
	maxAnswer = 256 << 10
)

type manifest struct {
	Version int             `json:"version"`
	Sockets []string        `json:"sockets"`
	UDP     []string        `json:"udp,omitempty"`
	State   json.RawMessage `json:"state"`
}

// Sockets are what is passed on, by name.
type Sockets struct {
	Listeners map[string]net.Listener
	UDP       map[string]*net.UDPConn
}

// Start runs cmd as the successor, gives it the sockets and the state as JSON, and
// waits until it is ready. After an error it is gone, and nothing has changed. Otherwise
// freeUDP, or the end of this process, lets it read from the UDP sockets.
func Start(ctx context.Context, cmd *exec.Cmd, sockets Sockets, state any) (freeUDP func(), err error) {
	freeOut, freeIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer freeOut.Close()
	if err := start(ctx, cmd, sockets, freeOut, state); err != nil {
		freeIn.Close()
		return nil, err
	}
	return func() { freeIn.Close() }, nil
}

func start(ctx context.Context, cmd *exec.Cmd, sockets Sockets, udpFree *os.File, state any) (err error) {
	m := manifest{Version: version}
	if m.State, err = json.Marshal(state); err != nil {
		return err
	}
	manifestOut, manifestIn, err := os.Pipe()
	if err != nil {
		return err
	}
	defer manifestIn.Close()
	answerOut, answerIn, err := os.Pipe()
	if err != nil {
		manifestOut.Close()
		return err
	}
	defer answerOut.Close()

	cmd.Env = append(cmd.Environ(), variable+"=1")
	cmd.ExtraFiles = []*os.File{manifestOut, answerIn}
	if err := launch(cmd, &m, sockets, udpFree); err != nil {
		return err
	}
	go json.NewEncoder(manifestIn).Encode(m) //nolint:errcheck // a successor that cannot read it says so, or exits
	if err := awaitReady(ctx, cmd, answerOut); err != nil {
		return err
	}
	removeFilesOnClose(sockets.Listeners, false)
	return nil
}

// launch starts cmd with the sockets after its extra files, and lists their names
// in m. It closes this process's copies of them all.
func launch(cmd *exec.Cmd, m *manifest, sockets Sockets, udpFree *os.File) (err error) {
	defer func() {
		for _, file := range cmd.ExtraFiles {
			file.Close()
		}
	}()
	if m.Sockets, err = addFiles(cmd, sockets.Listeners); err != nil {
		return err
	}
	if m.UDP, err = addFiles(cmd, sockets.UDP); err != nil {
		return err
	}
	if len(m.UDP) > 0 {
		cmd.ExtraFiles = append(cmd.ExtraFiles, udpFree)
	}
	return cmd.Start()
}

func addFiles[Socket any](cmd *exec.Cmd, sockets map[string]Socket) (names []string, err error) {
	for name, socket := range sockets {
		file, err := duplicate(socket, name)
		if err != nil {
			return nil, fmt.Errorf("cannot pass on %s: %w", name, err)
		}
		names, cmd.ExtraFiles = append(names, name), append(cmd.ExtraFiles, file)
	}
	return names, nil
}

func awaitReady(ctx context.Context, cmd *exec.Cmd, answers *os.File) error {
	defer context.AfterFunc(ctx, func() { answers.Close() })()
	answer, _ := io.ReadAll(io.LimitReader(answers, maxAnswer)) // anything but a whole answer is a failure
	if string(answer) == ready {
		go cmd.Wait() //nolint:errcheck // it is on its own now
		return nil
	}

	_ = cmd.Process.Kill() // it may be gone already
	_ = cmd.Wait()         // the state says the same
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(answer) > 0:
		return errors.New(string(answer))
	}
	return fmt.Errorf("%s ended before it was ready (%v)", cmd.Path, cmd.ProcessState)
}

// removeFilesOnClose says whether the files of Unix sockets are this process's to remove.
func removeFilesOnClose(sockets map[string]net.Listener, remove bool) {
	for _, listener := range sockets {
		if unix, ok := listener.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(remove)
		}
	}
}

// A Predecessor is the process that started this one, and waits for its answer.
type Predecessor struct {
	answer  *os.File
	sockets map[string]net.Listener
	udpFree chan struct{}
}

// Find returns the predecessor, or nil if this process has none.
func Find() *Predecessor {
	if os.Getenv(variable) == "" {
		return nil
	}
	return &Predecessor{answer: os.NewFile(answerFD, "answer"), sockets: map[string]net.Listener{}}
}

// Inherit decodes the predecessor's state, and returns its sockets.
func (p *Predecessor) Inherit(state any) (Sockets, error) {
	from := os.NewFile(manifestFD, "manifest")
	defer from.Close()
	var m manifest
	if err := json.NewDecoder(from).Decode(&m); err != nil {
		return Sockets{}, fmt.Errorf("%s is set, but no process has handed anything over: %w", variable, err)
	}
	if m.Version != version {
		return Sockets{}, fmt.Errorf("the handover is of version %d, and this program knows only %d; restart instead", m.Version, version)
	}
	for i, name := range m.Sockets {
		file := os.NewFile(uintptr(firstSocketFD+i), name)
		listener, err := net.FileListener(file)
		file.Close()
		if err != nil {
			return Sockets{}, err
		}
		p.sockets[name] = listener
	}
	udp, err := p.inheritUDP(m.UDP, firstSocketFD+len(m.Sockets))
	if err != nil {
		return Sockets{}, err
	}
	return Sockets{maps.Clone(p.sockets), udp}, json.Unmarshal(m.State, state)
}

func (p *Predecessor) inheritUDP(names []string, firstFD int) (map[string]*net.UDPConn, error) {
	sockets := map[string]*net.UDPConn{}
	for i, name := range names {
		file := os.NewFile(uintptr(firstFD+i), name)
		socket, err := net.FilePacketConn(file)
		file.Close()
		if err != nil {
			return nil, err
		}
		sockets[name], _ = socket.(*net.UDPConn)
	}
	if len(names) > 0 {
		pipe := os.NewFile(uintptr(firstFD+len(names)), "UDP is free")
		p.udpFree = make(chan struct{})
		go func() {
			defer close(p.udpFree)
			defer pipe.Close()
			_, _ = io.Copy(io.Discard, pipe) // however it ends, nothing more will come
		}()
	}
	return sockets, nil
}

// UDPFree is closed once the predecessor has stopped reading from its UDP sockets. It is
// nil if Inherit found none.
func (p *Predecessor) UDPFree() <-chan struct{} { return p.udpFree }

// Ready tells the predecessor that it may leave.
func (p *Predecessor) Ready() {
	removeFilesOnClose(p.sockets, true)
	p.say(ready)
}

// Fail tells the predecessor why it must stay.
func (p *Predecessor) Fail(err error) { p.say("the new process cannot start: " + err.Error()) }

func (p *Predecessor) say(answer string) {
	_, _ = p.answer.WriteString(answer) // fails only if the predecessor has died, which changes nothing here
	p.answer.Close()
}
