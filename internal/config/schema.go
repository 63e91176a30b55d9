package config

import _ "embed"

// Schema is the JSON Schema of a config file, for editors. TestSchema writes it from the types and docs/config.md.
//
//go:embed tracegrade.schema.json
var Schema string
