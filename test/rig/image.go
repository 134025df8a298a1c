package rig

import (
	"os"
	"path/filepath"
	"regexp"
)

// ImageCommand returns the binary under one of the names that the Dockerfile
// gives it, and the variables that the Dockerfile sets.
func ImageCommand(t T, name string) (path string, env []string) {
	t.Helper()
	dockerfile := Read(t, Root("Dockerfile"))
	if !regexp.MustCompile(`(?m)^(COPY .*/tollgate|RUN ln -s tollgate) ` + name + `$`).MatchString(dockerfile) {
		t.Fatalf("the image has no %s", name)
	}
	for _, found := range regexp.MustCompile(`(?m)^ENV (.*)$`).FindAllStringSubmatch(dockerfile, -1) {
		env = append(env, found[1])
	}
	path = filepath.Join(t.TempDir(), filepath.Base(name))
	Must(t, os.Symlink(Binary(t), path))
	return path, env
}

// MountVolume lays files out in folder as the kubelet does those of a ConfigMap or a Secret.
func MountVolume(t T, folder string, files map[string]string) {
	t.Helper()
	const generation = "..2026_01_01_00_00_00.1"
	Must(t, os.MkdirAll(filepath.Join(folder, generation), 0o700))
	Must(t, os.Symlink(generation, filepath.Join(folder, "..data")))
	for name, text := range files {
		Must(t, os.WriteFile(filepath.Join(folder, generation, name), []byte(text), 0o600))
		Must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(folder, name)))
	}
}

// TLSSecret returns the files of a Secret for a new certificate from this authority.
func (ca *Certificate) TLSSecret() map[string]string {
	own := ca.Issue()
	return map[string]string{"ca.crt": Read(ca.t, ca.CertFile), "tls.crt": Read(ca.t, own.CertFile), "tls.key": Read(ca.t, own.KeyFile)}
}
