package rls

import (
	"net/http"
	"strings"
	"testing"
)

func TestAJSONErrorSaysWhereAndWhat(t *testing.T) {
	f := newFixture(t, rules)
	for body, want := range map[string]string{
		`{"domian":"d"}`: `(line 1:2): unknown field "domian"; did you mean "domain"?`,
		`{"descriptors":[{"entries":[{"user":"ann"}]}]}`:      `(line 1:30): unknown field; choose from key, value`,
		`{"hitsAddend":1,"hits_addend":2}`:                    `(line 1:17): duplicate field "hitsAddend"`,
		"{\"domain\": null,\n \"descriptors\": {}}":           `(line 2:17): unexpected token; descriptors is a list`,
		`{"domain":"é","descriptors":[null]}`:                 `(line 1:30): unexpected token; an object belongs here`,
		`{"descriptors":[{"hitsAddend":-1}]}`:                 `(line 1:31): invalid value for uint64 field hitsAddend`,
		`{"descriptors":[{},{"limit":{"unit":"FORTNIGHT"}}]}`: `(line 1:37): invalid value for enum field unit`,
		`{"domain":["d"]}`:                                    `(line 1:11): invalid value for string field domain`,
		"{\"domain\":\"\xff\"}":                               `(line 1:11): invalid value for string field domain`,
		`{"hitsAddend":1e999}`:                                `(line 1:15): invalid value for uint32 field hitsAddend`,
		`{"domain":"d"]`:                                      `(line 1:14): invalid value or punctuation`,
		`{"domain":"d"`:                                       `(line 1:14): unexpected end of the text`,
		`[]`:                                                  `(line 1:1): unexpected token; an object belongs here`,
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
				if strings.Contains(message, key[:4]) || strings.Contains(message, "does not fit the schema") {
					t.Fatalf("%s gives %s", body, message)
				}
			}
		}
	}
	if refused < 10_000 {
		t.Errorf("only %d requests were refused", refused)
	}
}
