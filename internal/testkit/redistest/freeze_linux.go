package redistest

import "syscall"

// Freeze stops the server with its connections open, until thaw is called.
func (s *Server) Freeze() (thaw func()) {
	process := s.process.Process
	_ = process.Signal(syscall.SIGSTOP)
	return func() { _ = process.Signal(syscall.SIGCONT) }
}
