package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// A body past these sizes is refused.
const (
	MaxBodyBytes = 64 << 10
	// MaxFileBytes is for an import and a restore.
	MaxFileBytes = 1 << 30
)

// limitBody refuses a body that is known to be too large before any of it is read.
func limitBody(r *http.Request, most int64) (io.Reader, error) {
	if r.ContentLength > most {
		return nil, &http.MaxBytesError{Limit: most}
	}
	return http.MaxBytesReader(nil, r.Body, most), nil
}

// decode reads a JSON object into a struct, a field at a time, so that an error
// can name its field and repeat nothing. No body is an empty object.
func decode[T any](r *http.Request) (value T, err error) {
	body, err := limitBody(r, MaxBodyBytes)
	if err != nil {
		return value, err
	}
	text, err := plaintext.ReadAll(body)
	text = bytes.TrimSpace(text)
	if err != nil || len(text) == 0 {
		return value, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return value, invalid("body", fmt.Sprintf("it is not valid JSON, at byte %d", syntax.Offset))
		}
		return value, invalid("body", "it must be a JSON object")
	}

	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = reflect.ValueOf(&value).Elem().FieldByIndex(field.Index)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field, known := fields[name]
		if !known {
			return value, unknownName("body", "field", name, slices.Sorted(maps.Keys(fields)))
		}
		decoder := json.NewDecoder(bytes.NewReader(members[name]))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(field.Addr().Interface()); err != nil {
			return value, invalid(name, expectation(err))
		}
	}
	return value, nil
}

// unknownName repeats a name only if it is nearly a real one, and so no secret.
func unknownName(place, kind, name string, choices []string) error {
	if suggest.Closest(name, choices) != "" {
		return invalid(name, "there is no such "+kind+suggest.Hint(name, choices))
	}
	return invalid(place, "it has an unknown "+kind+suggest.Hint(name, choices))
}

func expectation(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return "it has an unknown field inside"
	}
	subject := "it"
	if mismatch.Field != "" {
		subject = "its " + mismatch.Field
	}
	return subject + " must be " + map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Struct: "an object",
		reflect.Int: "a whole number", reflect.Uint32: "a whole number from 0 to 4294967295",
		reflect.Uint64: "a whole number from 0 to 1000000000000000",
	}[mismatch.Type.Kind()]
}

// checkParameters refuses a misspelt parameter, which might have been dry_run.
func checkParameters(r *http.Request, known []string) error {
	for name := range r.URL.Query() {
		if !slices.Contains(known, name) {
			return unknownName("query", "parameter", name, known)
		}
	}
	return nil
}

var pageParameters = []string{"search", "after", "limit"}

func pageQuery(r *http.Request) (q accounts.Query, err error) {
	values := r.URL.Query()
	q.Search, q.After = values.Get("search"), values.Get("after")
	q.Limit, err = Number(r, "limit", accounts.DefaultPageSize, 1, accounts.MaxPageSize)
	return q, err
}

// Number reads a parameter that is a whole number from least to most.
func Number(r *http.Request, name string, fallback, least, most int) (int, error) {
	if !r.URL.Query().Has(name) {
		return fallback, nil
	}
	number, err := strconv.Atoi(r.URL.Query().Get(name))
	if err != nil || number < least || number > most {
		return 0, invalid(name, fmt.Sprintf("it must be from %d to %d", least, most))
	}
	return number, nil
}

func switchedOn(r *http.Request, name string) (bool, error) {
	on, ok := plaintext.ParseBool(r.URL.Query().Get(name))
	if !ok && r.URL.Query().Has(name) {
		return false, invalid(name, "it must be true or false")
	}
	return on, nil
}
