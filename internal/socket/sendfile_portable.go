//go:build !linux || portable

package socket

import "errors"

// SendsFiles says whether WriteFile saves a copy.
const SendsFiles = false

func (*device) expectMore(bool) {}

func (*device) sendFile(*FileSection) (int, error) { return 0, errors.ErrUnsupported }
