package rls

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// exampleJSON shows the form of a request.
const exampleJSON = `{"domain":"api","descriptors":[{"entries":[{"key":"user","value":"ann"}]}]}`

// jsonFields are the names of a request's fields, at every depth.
var jsonFields = []string{
	"domain", "descriptors", "hitsAddend", "entries", "key", "value",
	"limit", "requestsPerUnit", "unit", "unitMultiplier", "isNegativeHits",
}

var (
	// protojsonError matches an error of protojson, and captures its position and its cause.
	protojsonError = regexp.MustCompile(`(?s)^[^(]*(\(line \d+:\d+\)): (.*)`)
	// unknownField captures the name in a cause.
	unknownField = regexp.MustCompile(`^unknown field "(.*)"$`)
	// safeCause matches the start of each other cause, up to where it quotes the body.
	safeCause = regexp.MustCompile(`^(invalid value for \w+ field \w+|duplicate field "\w+"|invalid (value|character|escape code|UTF-8)|unexpected character)`)
)

// describeBadJSON says where and why protojson refused a body. Its error quotes
// the body, which may hold an API key, so only the parts known to be safe are kept.
func describeBadJSON(err error) string {
	found := protojsonError.FindStringSubmatch(err.Error())
	if found == nil {
		return "unexpected end of the text" // the one error that has no position
	}
	position, cause := found[1], found[2]
	return position + ": " + describeCause(cause)
}

func describeCause(cause string) string {
	if found := unknownField.FindStringSubmatch(cause); found != nil {
		return describeUnknownField(found[1])
	}
	switch safe := safeCause.FindString(cause); {
	case safe == "":
		return "unexpected token; a request looks like " + exampleJSON
	case strings.HasPrefix(safe, "invalid value for uint"):
		// protojson calls an optional number by the name of its wrapper's field.
		return strings.TrimSuffix(safe, " value")
	default:
		return safe
	}
}

// describeUnknownField repeats a name only if it is a field's, or nearly. Any other could be an API key in the wrong place.
func describeUnknownField(name string) string {
	closest := suggest.Closest(name, jsonFields)
	switch {
	case closest == "":
		return "unknown field; a request looks like " + exampleJSON
	case slices.Contains(jsonFields, name):
		return fmt.Sprintf("the field %q does not belong here; a request looks like %s", name, exampleJSON)
	}
	return fmt.Sprintf("unknown field %q; did you mean %q?", name, closest)
}
