package wire

import (
	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/socket"
)

// minSplice is the least of a body that is cheaper to splice than to copy.
const minSplice = buffer.Large

// NextPipe is Next for a piece that stays in the kernel. No pipe and no error means
// that this piece is for Next. So is every body's last, so that all end in one way.
func (c *Conn) NextPipe() (*socket.Pipe, error) {
	remaining := c.body.Remaining()
	if remaining < minSplice || c.MayHoldBytes() {
		return nil, nil
	}
	c.dropEmptyBuffer()
	pipe, err := c.Socket.ReadPipe(remaining - buffer.Small)
	if pipe != nil {
		c.body.Skip(int64(pipe.Len()))
	}
	return pipe, err
}

// TakesPipes reports whether the body's next bytes would be sent just as they are.
func (c *Conn) TakesPipes() bool { return c.TLS == nil && !c.chunked && len(c.pending) == 0 }

// WritePipe sends a piece of the body, if TakesPipes.
func (c *Conn) WritePipe(pipe *socket.Pipe) error {
	n, err := c.Socket.WritePipe(pipe)
	c.written += int64(n)
	return err
}

// TakesFiles reports whether WriteFile may be used for the body, and saves a copy.
func (c *Conn) TakesFiles() bool { return socket.SendsFiles && c.TLS == nil && !c.chunked }

// WriteFile sends what has been collected and then a piece of the body, if TakesFiles.
// It returns how much of the piece was sent.
func (c *Conn) WriteFile(section socket.FileSection) (int64, error) {
	collected := int64(len(c.pending))
	n, err := c.Socket.WriteFile(c.pending, section)
	c.written += n
	c.out.Return()
	c.out, c.pending = nil, nil
	return max(n-collected, 0), err
}
