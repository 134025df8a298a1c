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
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// MaxBodyBytes is the size of the largest JSON body.
const MaxBodyBytes = 64 << 10

// bodyReader reads a request's body up to a size. It keeps the error that ended
// the reading, because that is the caller's fault whatever a parser makes of it.
type bodyReader struct {
	from io.Reader
	err  error
}

func newBodyReader(r *http.Request, maxBytes int64) *bodyReader {
	body := &bodyReader{from: http.MaxBytesReader(nil, r.Body, maxBytes)}
	if r.ContentLength > maxBytes {
		body.err = &http.MaxBytesError{Limit: maxBytes}
	}
	return body
}

func (b *bodyReader) Read(buffer []byte) (count int, err error) {
	if b.err == nil {
		count, b.err = b.from.Read(buffer)
	}
	return count, b.err
}

// explain returns the error to report for a call that failed with err: the
// body's own if it could not be read, and otherwise err.
func (b *bodyReader) explain(err error) error {
	if b.err == nil || errors.Is(b.err, io.EOF) {
		return err
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](b.err); ok {
		return &Problem{Status: http.StatusRequestEntityTooLarge, Field: "body", Detail: "body: it is larger than " + SizeText(tooLarge.Limit)}
	}
	// The cause is left out, since net/http quotes what it cannot parse.
	return invalid("body", "it could not be read to its end")
}

// SizeText spells a limit on a body's size as messages do.
func SizeText(size int64) string {
	if size < 1<<20 {
		return fmt.Sprintf("%d KiB", size>>10)
	}
	return fmt.Sprintf("%d MiB", size>>20)
}

// readBody returns an operation's Body. The Content-Type is not looked at, so curl's default will do.
func readBody[Body any](from *bodyReader) (body Body, err error) {
	switch target := any(&body).(type) {
	case *None:
	case *io.Reader:
		*target, err = from, from.err
	default:
		err = decodeObject(from, reflect.ValueOf(target).Elem())
	}
	return body, err
}

// decodeObject reads a JSON object into a struct. It goes a field at a time, so
// that an error can name its field and repeat nothing. No body is an empty object.
func decodeObject(from io.Reader, target reflect.Value) error {
	text, err := plaintext.ReadAll(from)
	text = bytes.TrimSpace(text)
	if err != nil || len(text) == 0 {
		return err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return invalid("body", fmt.Sprintf("it is not valid JSON, at byte %d", syntax.Offset))
		}
		return invalid("body", "it must be a JSON object")
	}

	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name := jsonName(field); name != "" {
			fields[name] = target.FieldByIndex(field.Index)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field, known := fields[name]
		if !known {
			return unknownName("body", "field", name, slices.Sorted(maps.Keys(fields)))
		}
		decoder := json.NewDecoder(bytes.NewReader(members[name]))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(field.Addr().Interface()); err != nil {
			return invalid(name, describeMismatch(err))
		}
	}
	return nil
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// kindNames say what JSON a field of each kind takes.
var kindNames = map[reflect.Kind]string{
	reflect.String: "a string",
	reflect.Bool:   "true or false",
	reflect.Slice:  "a list",
	reflect.Struct: "an object",
	reflect.Int:    "a whole number",
	reflect.Int64:  "a whole number of at most 1000000000000000",
	reflect.Map:    "an object",
	reflect.Uint32: "a whole number from 0 to 4294967295",
	reflect.Uint64: "a whole number from 0 to 1000000000000000",
}

// describeMismatch says what a field should have been, given why it could not be decoded.
func describeMismatch(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return "it has an unknown field inside"
	}
	subject := "it"
	if mismatch.Field != "" {
		subject = "its " + mismatch.Field
	}
	return subject + " must be " + kindNames[mismatch.Type.Kind()]
}
