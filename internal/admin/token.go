package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// TokenFile is where a generated admin token is kept, for the commands on the
// same machine to find.
type TokenFile string

// NewToken returns a token that cannot be guessed.
func NewToken() string { return "tga_" + rand.Text() }

// Read returns the token.
func (f TokenFile) Read() (string, error) {
	text, err := plaintext.ReadFile(string(f))
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty", f)
	}
	return token, err
}

// Ensure returns the token, and generates one if there is none. Replicas that
// start together all get the same.
func (f TokenFile) Ensure() (string, error) {
	if token, err := f.Read(); !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	dir := filepath.Dir(string(f))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(dir, ".token")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(NewToken() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	// Unlike a rename, a link never replaces what another replica put there.
	if err := os.Link(draft.Name(), string(f)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return f.Read()
}
