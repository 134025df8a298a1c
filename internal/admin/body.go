package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// newBodyParser returns the function that reads an operation's Body.
func newBodyParser[Body any](schemas huma.Registry) func(*bodyReader) (Body, error) {
	var none Body
	switch reflect.TypeFor[Body]() {
	case reflect.TypeFor[None]():
		return func(*bodyReader) (Body, error) { return none, nil }
	case reflect.TypeFor[io.Reader]():
		return func(file *bodyReader) (Body, error) { return any(file).(Body), file.err }
	}
	parser := jsonParser{schemas: schemas, schema: bodySchema(schemas, reflect.TypeFor[Body]())}
	return func(from *bodyReader) (body Body, err error) {
		err = parser.parse(from, &body)
		return body, err
	}
}

// jsonParser reads the JSON bodies of one operation.
type jsonParser struct {
	schemas huma.Registry
	schema  *huma.Schema
}

// parse has Huma check a body, and then decodes it into target. No body is an
// empty object. The Content-Type is not looked at, so curl's default will do.
func (p jsonParser) parse(from io.Reader, target any) error {
	text, err := plaintext.ReadAll(from)
	text = bytes.TrimSpace(text)
	if err != nil || len(text) == 0 {
		return err
	}
	var value any
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &value)); ok {
		return invalid("body", fmt.Sprintf("it is not valid JSON, at byte %d", syntax.Offset))
	}
	var result huma.ValidateResult
	huma.Validate(p.schemas, p.schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
	if len(result.Errors) > 0 {
		return p.describeFinding(firstFinding(result.Errors))
	}
	if err := json.Unmarshal(text, target); err != nil {
		return p.describeMismatch(err)
	}
	return nil
}
