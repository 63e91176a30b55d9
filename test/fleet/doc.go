// Package fleet tests tracegrade as it is deployed: the built binary and real servers, as processes on
// loopback that are killed, cut off and overloaded. The tests run on Linux. Those that take minutes
// or measure time need -long.
package fleet
