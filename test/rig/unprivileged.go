package rig

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// unprivileged is a user other than root, and a folder of that user's own.
// PostgreSQL and PgBouncer refuse to run as root.
type unprivileged struct {
	t   T
	dir string
	// credential is that of the user nobody if we are root. Otherwise it is nil, and the user is ours.
	credential *syscall.Credential
}

func newUnprivileged(t T) *unprivileged {
	t.Helper()
	// t.TempDir would not do, because only its owner may enter it.
	dir, err := os.MkdirTemp(theWatchdog(t).dir, "")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	u := &unprivileged{t: t, dir: dir}
	if os.Geteuid() == 0 {
		u.credential = credentialOf(t, "nobody")
	}
	u.own(dir)
	return u
}

func credentialOf(t T, name string) *syscall.Credential {
	t.Helper()
	account, err := user.Lookup(name)
	Must(t, err)
	uid, err := strconv.Atoi(account.Uid)
	Must(t, err)
	gid, err := strconv.Atoi(account.Gid)
	Must(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// own gives a file to the user.
func (u *unprivileged) own(path string) {
	u.t.Helper()
	if u.credential != nil {
		Must(u.t, os.Chown(path, int(u.credential.Uid), int(u.credential.Gid)))
	}
}

// write puts text in a file in the user's folder, and returns its path.
func (u *unprivileged) write(name, text string) string {
	u.t.Helper()
	path := filepath.Join(u.dir, name)
	Must(u.t, os.WriteFile(path, []byte(text), 0o600))
	u.own(path)
	return path
}

// run runs a command that must succeed, as the user.
func (u *unprivileged) run(path string, args ...string) {
	u.t.Helper()
	cmd := exec.Command(path, args...)
	cmd.Dir = u.dir
	cmd.SysProcAttr = processAttributes(u.t, u.credential)
	if output, err := cmd.CombinedOutput(); err != nil {
		u.t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

// newProcess is [NewProcess] for a program that runs as the user, in the user's folder.
func (u *unprivileged) newProcess(path string, ready func() bool, args ...string) *Process {
	p := NewProcess(u.t, path, ready, args...)
	p.dir = u.dir
	p.credential = u.credential
	return p
}

// DropPrivileges makes the program run as a user other than root, in a folder
// of that user's own. It runs a copy, since the checkout may be closed to that user.
func (p *Process) DropPrivileges() {
	p.t.Helper()
	u := newUnprivileged(p.t)
	copied := filepath.Join(u.dir, filepath.Base(p.path))
	runIn(p.t, u.dir, "cp", p.path, copied)
	u.own(copied)
	p.path, p.dir, p.credential = copied, u.dir, u.credential
}
