package demo

import _ "embed"

// Config is the YAML file that the demo evaluates its agent with.
//
//go:embed tracegrade.yaml
var Config []byte
