package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
)

// limitsJSON returns what the admin API takes for the YAML of a --limits flag. It is nil for none.
func limitsJSON(given string) (json.RawMessage, error) {
	if given == "" || given == "none" {
		return nil, nil
	}
	parsed, err := ruleyaml.ParseLimits([]byte(given))
	if err != nil {
		return nil, fmt.Errorf("--limits: %w", err)
	}
	return json.Marshal(descriptors.Specs(parsed))
}

// limitsCell describes the own limits of an account or a key, or returns "" if it has none.
func limitsCell(text json.RawMessage) string {
	var described []string
	limits, _ := descriptors.ParseLimits(text) // none, if it has none
	for _, l := range limits {
		described = append(described, labelled(l.Name, l.String()))
	}
	return strings.Join(described, "; ")
}
