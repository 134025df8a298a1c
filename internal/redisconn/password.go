package redisconn

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// passwordFile is a file that is read for each new connection, so that its
// password can change while Tollgate runs.
type passwordFile struct {
	path string
	log  *slog.Logger

	mu sync.Mutex
	// lastGood is the password that was last read. It is used while the file is broken.
	lastGood string
	// broken is whether the last read failed, so that a failure is logged once.
	broken bool
}

// openPasswordFile checks that path holds a password. It returns nil for no path.
func openPasswordFile(path string, log *slog.Logger) (*passwordFile, error) {
	if path == "" {
		return nil, nil
	}
	password, err := readPassword(path)
	if err != nil {
		return nil, err
	}
	return &passwordFile{path: path, log: log, lastGood: password}, nil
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

// current returns the password that the file holds now, or else the last that it held.
func (f *passwordFile) current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	password, err := readPassword(f.path)
	if err == nil {
		f.lastGood = password
	} else if !f.broken {
		f.log.Error("cannot read a Redis password; the old one stays in use", "cause", err)
	}
	f.broken = err != nil
	return f.lastGood
}

// credentials returns a provider for go-redis. It is nil without a file, which
// leaves the URL's password in force.
func (f *passwordFile) credentials(user string) func() (string, string) {
	if f == nil {
		return nil
	}
	return func() (string, string) { return user, f.current() }
}

// masterLabel is what go-redis shows in place of the address of a Sentinel group's master.
const masterLabel = "<FailoverClient "

// signInToSentinels returns an OnConnect function that sends the password to
// each sentinel. go-redis takes a provider only for the master's password.
func (f *passwordFile) signInToSentinels(user string) func(context.Context, *redis.Conn) error {
	return func(ctx context.Context, conn *redis.Conn) error {
		isMaster := strings.Contains(conn.String(), masterLabel)
		if isMaster {
			return nil
		}
		password := f.current()
		if user == "" {
			return authOutcome(conn.Auth(ctx, password).Err(), password)
		}
		return authOutcome(conn.AuthACL(ctx, user, password).Err(), password)
	}
}
