// Package config holds the files of this folder that tollgate init writes.
package config

import _ "embed"

// RulesSchema is the JSON Schema of a rule file, for editors.
//
//go:embed rules.schema.json
var RulesSchema string
