package server

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// isOpenForWriting asks for a read lease, which Linux refuses while any process has the file open
// for writing. Only the file's owner may ask, so for others the answer is false.
func isOpenForWriting(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() // which gives up the lease
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
