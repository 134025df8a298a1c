// Package plaintext reads what people and their tools write, so that files,
// request bodies and flags all take the same forms.
package plaintext

import (
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text in from. A byte order mark is dropped, and UTF-16
// that has one becomes UTF-8. Any other bytes pass unchanged, valid or not.
func NewReader(from io.Reader) io.Reader {
	return transform.NewReader(from, unicode.BOMOverride(transform.Nop))
}

// ReadAll returns all the text in from, as [NewReader] reads it.
func ReadAll(from io.Reader) ([]byte, error) {
	return io.ReadAll(NewReader(from))
}

// ReadFile returns all the text in a file, as [NewReader] reads it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return ReadAll(file)
}

// ParseBool reads true, t, yes, y, on or 1, and false, f, no, n, off or 0, in
// any letter case. For any other word, ok is false.
func ParseBool(word string) (value, ok bool) {
	switch strings.ToLower(word) {
	case "true", "t", "yes", "y", "on", "1":
		return true, true
	case "false", "f", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}
