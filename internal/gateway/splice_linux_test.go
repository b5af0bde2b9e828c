//go:build !portable

package gateway_test

import (
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// enlargedPipes counts the ends of the pipes that are larger than the default, as
// only the gateway's are.
func enlargedPipes(t *testing.T) (ends int) {
	open, err := os.ReadDir("/proc/self/fd")
	check(t, err)
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if size, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && size == 256<<10 {
			ends++
		}
	}
	return ends
}

// This test counts the pipes of the whole process, so it is never parallel.
func TestALongReplyIsSplicedThroughAPipeThatIsClosedAfterwards(t *testing.T) {
	noPipes := func() bool { return enlargedPipes(t) == 0 }
	eventually(t, "earlier tests' pipes to be closed", noPipes)

	body := noise(1 << 20)
	gw := plain.start(t, setup{Origin: declaring(len(body), says(body))})
	gw.WantOK(gw.Call("GET /"), body)
	want(t, "ends of pipes", enlargedPipes(t), 2)
	eventually(t, "the unneeded pipe to be closed", noPipes)
}
