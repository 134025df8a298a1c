// Package passwordfile reads the passwords of Redis and of the database from files.
package passwordfile

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// File is a password file. It is read for each new connection, so that its
// password can change while Tollgate runs.
type File struct {
	path string
	log  *slog.Logger

	mu sync.Mutex
	// lastGood is the password that was last read. It is used while the file is broken.
	lastGood string
	// broken is whether the last read failed, so that a failure is logged once.
	broken bool
}

// Open checks that path holds a password. It returns nil for no path.
func Open(path string, log *slog.Logger) (*File, error) {
	if path == "" {
		return nil, nil
	}
	password, err := readPassword(path)
	if err != nil {
		return nil, err
	}
	return &File{path: path, log: log, lastGood: password}, nil
}

func readPassword(path string) (string, error) {
	text, err := plaintext.ReadFile(path)
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return password, nil
}

// Current returns the password that the file holds now, or else the last that it held.
func (f *File) Current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	password, err := readPassword(f.path)
	if err == nil {
		f.lastGood = password
	} else if !f.broken {
		f.log.Error("cannot read a password file; the old one stays in use", "cause", err)
	}
	f.broken = err != nil
	return f.lastGood
}
