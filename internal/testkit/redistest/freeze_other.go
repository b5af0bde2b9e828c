//go:build !linux

package redistest

// Freeze skips the test: it stops a server only on Linux.
func (s *Server) Freeze() (thaw func()) {
	s.t.Skip("freezing a server needs Linux")
	return nil
}
