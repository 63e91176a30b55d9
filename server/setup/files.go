package setup

import _ "embed"

// Builtin is the config that applies when there is no file. Its rules cost nothing and need no key.
//
//go:embed builtin.yaml
var Builtin string

// Starter is the file that `tracegrade init` writes.
//
//go:embed starter.yaml
var Starter string
