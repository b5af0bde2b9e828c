//go:build !unix

package handover

import (
	"errors"
	"os"
)

func duplicate(any, string) (*os.File, error) {
	return nil, errors.New("this system cannot hand sockets over; restart instead")
}
