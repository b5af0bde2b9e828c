//go:build !linux || portable

package socket

import "errors"

// A Pipe holds bytes on their way between connections. Only Linux has any.
type Pipe struct{}

// PipeDescriptors returns how many descriptors pipes may take.
func PipeDescriptors() int { return 0 }

// Len returns how many bytes p holds.
func (*Pipe) Len() int { return 0 }

func (*Pipe) release() {}

func (*device) fillPipe(int64) (*Pipe, error) { return nil, nil }

func (*device) drainPipe(*Pipe) (int, error) { return 0, errors.ErrUnsupported }
