package rls

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func jsonList(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func jsonRequest(descriptor string, count int) string {
	return `{"descriptors":` + jsonList(descriptor, count) + `,"domain":"d"}`
}

func jsonDescriptor(entry string, count int) string {
	return `{"entries":` + jsonList(entry, count) + `}`
}

func (f *fixture) postJSON(body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	f.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/json", strings.NewReader(body)))
	return response
}

func TestAHugeJSONRequestIsRefusedBeforeItIsBuilt(t *testing.T) {
	f := newFixture(t, rules)
	const (
		many = maxJSONBytes/len("{},") - 100
		// The bytes that may be allocated. Building all that these bodies hold takes several times their sum.
		toReadTheBody            = 6 * maxJSONBytes
		toBuildTheLargestRequest = 300 * descriptors.MaxRequestEntries
	)
	for name, c := range map[string]struct {
		body   string
		status int
	}{
		"descriptors":    {jsonRequest("{}", many), 429},
		"entries":        {jsonRequest(jsonDescriptor("{}", many), 1), 429},
		"both":           {jsonRequest(jsonDescriptor("{}", 1000), many/1010), 429},
		"full ones":      {jsonRequest(jsonDescriptor("{}", 32), many/40), 429},
		"cut short":      {jsonRequest("{}", many)[:3*many], 400},
		"nested lists":   {`{"descriptors":` + strings.Repeat("[", 3*many), 400},
		"nested objects": {strings.Repeat(`{"descriptors":[`, many/6), 400},
		"closed only":    {strings.Repeat("],", many), 400},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		response := f.postJSON(c.body)
		runtime.ReadMemStats(&after)
		if response.Code != c.status {
			t.Errorf("%s: got %d %.200s", name, response.Code, response.Body)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > toReadTheBody+toBuildTheLargestRequest {
			t.Errorf("%s: %d MiB were allocated", name, allocated>>20)
		}
	}
}

func TestAJSONRequestGetsTheSameAnswerAtAnySize(t *testing.T) {
	f := newFixture(t, rules)
	const entry = `{"key":"k","value":"\\\"],[{,\\"}`
	for name, c := range map[string]struct {
		body   string
		status int
	}{
		"most descriptors":     {jsonRequest(jsonDescriptor("{}", 2), descriptors.MaxDescriptors), 200},
		"most entries":         {jsonRequest(jsonDescriptor(entry, descriptors.MaxEntries), 2), 200},
		"commas in a value":    {jsonRequest(jsonDescriptor(`{"key":"\"]]`+strings.Repeat(",", 300)+`"}`, 1), 1), 200},
		"one descriptor more":  {jsonRequest("{}", descriptors.MaxDescriptors+1), 429},
		"one entry more":       {jsonRequest(jsonDescriptor(entry, descriptors.MaxEntries+1), 2), 429},
		"too many descriptors": {jsonRequest(jsonDescriptor(entry, 1), 5000), 429},
		"too many entries":     {jsonRequest(jsonDescriptor(entry, 3000), 2), 429},
		"most entries in all":  {jsonRequest(jsonDescriptor("{}", 1024), descriptors.MaxRequestEntries/1024), 200},
		"too many in all":      {jsonRequest(jsonDescriptor("{}", 1024), descriptors.MaxRequestEntries/1024+2), 429},
	} {
		small := f.postJSON(c.body)
		large := f.postJSON(c.body + strings.Repeat(" ", smallJSONBytes))
		if small.Code != c.status || large.Code != c.status || small.Body.String() != large.Body.String() {
			t.Errorf("%s: got %d %.200s, and when padded %d %.200s", name, small.Code, small.Body, large.Code, large.Body)
		}
	}
}
