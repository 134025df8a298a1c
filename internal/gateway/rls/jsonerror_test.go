package rls

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func TestAJSONErrorSaysWhereAndWhat(t *testing.T) {
	f := newFixture(t, rules)
	const example = "; a request looks like " + exampleJSON
	for body, want := range map[string]string{
		`{"domian":"d"}`: `(line 1:2): unknown field "domian"; did you mean "domain"?`,
		`{"descriptors":[{"entries":[{"user":"ann"}]}]}`:      `(line 1:30): unknown field` + example,
		`{"descriptors":[{"key":"user"}]}`:                    `(line 1:18): the field "key" does not belong here` + example,
		`{"hitsAddend":1,"hits_addend":2}`:                    `(line 1:17): duplicate field "hits_addend"`,
		"{\"domain\": null,\n \"descriptors\": {}}":           `(line 2:17): unexpected token` + example,
		`{"domain":"é","descriptors":[null]}`:                 `(line 1:30): unexpected token` + example,
		`{"descriptors":[{"hitsAddend":-1}]}`:                 `(line 1:31): invalid value for uint64 field`,
		`{"descriptors":[{},{"limit":{"unit":"FORTNIGHT"}}]}`: `(line 1:37): invalid value for enum field unit`,
		`{"domain":["d"]}`:                                    `(line 1:11): invalid value for string field domain`,
		"{\"domain\":\"\xff\"}":                               `(line 1:11): invalid UTF-8`,
		`{"domain":"\d"}`:                                     `(line 1:11): invalid escape code`,
		`{"domain" "d"}`:                                      `(line 1:11): unexpected character`,
		`{"domain":d}`:                                        `(line 1:11): invalid value`,
		`{"hitsAddend":1e999}`:                                `(line 1:15): invalid value for uint32 field hitsAddend`,
		`{"domain":"d"]`:                                      `(line 1:14): unexpected token` + example,
		`{"domain":"d"`:                                       `unexpected end of the text`,
		`[]`:                                                  `(line 1:1): unexpected token` + example,
	} {
		response := f.postJSON(body)
		if response.Code != http.StatusBadRequest || response.Body.String() != "not a RateLimitRequest in JSON: "+want+"\n" {
			t.Errorf("%s gives %d %s", body, response.Code, response.Body)
		}
	}
}

// Each form of a key is put at each place of a request, in place of up to 16 bytes.
func TestNoJSONErrorRepeatsAKey(t *testing.T) {
	const valid = `{"domain":"d","hitsAddend":1,"descriptors":[{"entries":[{"key":"k","value":"v"}],` +
		`"limit":{"requestsPerUnit":1,"unit":"DAY"},"hitsAddend":1,"isNegativeHits":true}]}`
	const key = "7391826450917"
	f := newFixture(t, rules)
	refused := 0
	for _, form := range []string{key, "sk_" + key, `"` + key + `"`, `"sk_` + key + `":1,`, `"\` + key + `"`, `"\ud800` + key + `"`, "\xff" + key} {
		for start := range len(valid) {
			for end := start; end <= min(start+16, len(valid)); end++ {
				body := valid[:start] + form + valid[end:]
				response := f.postJSON(body)
				if response.Code != http.StatusBadRequest {
					continue
				}
				refused++
				message := response.Body.String()
				repeatsKey := strings.Contains(message, key[:4])
				hasWrongCause := strings.Contains(message, "unexpected end") && json.Valid([]byte(body))
				if repeatsKey || hasWrongCause {
					t.Fatalf("%s gives %s", body, message)
				}
			}
		}
	}
	if refused < 10_000 {
		t.Errorf("only %d requests were refused", refused)
	}
}

func TestTheNamesToSuggestAreThoseOfTheSchema(t *testing.T) {
	var names []string
	var collect func(protoreflect.FieldDescriptors)
	collect = func(fields protoreflect.FieldDescriptors) {
		for i := range fields.Len() {
			names = append(names, fields.Get(i).JSONName())
			if inner := fields.Get(i).Message(); inner != nil {
				collect(inner.Fields())
			}
		}
	}
	collect(new(rlsv3.RateLimitRequest).ProtoReflect().Descriptor().Fields())
	slices.Sort(names)
	if want := slices.Compact(names); !slices.Equal(slices.Sorted(slices.Values(jsonFields)), want) {
		t.Errorf("the schema has %v", want)
	}
}
