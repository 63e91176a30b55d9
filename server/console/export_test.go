package console

import "github.com/tracegrade/tracegrade/server/access"

// Rights gives every route's pattern, with the right that it needs.
func Rights() map[string]access.Right {
	rights := map[string]access.Right{}
	for pattern, rt := range new(console).routes() {
		rights[pattern] = rt.right
	}
	return rights
}

// PageTimeout lets a test make every page run out of time.
var PageTimeout = &pageTimeout

// QuickScores lets a test make a small comparison count as a long one.
var QuickScores = &quickScores
