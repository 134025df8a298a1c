package admin

import (
	"errors"
	"fmt"
	"io"
	"net/http"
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
