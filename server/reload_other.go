//go:build !linux

package server

// isOpenForWriting can be known only on Linux.
func isOpenForWriting(string) bool { return false }
