// Package files reads rules from a file or a folder, and follows changes to them.
package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
)

// maxFolderDepth bounds how deep folders are listed, which ends a loop of links.
const maxFolderDepth = 16

// Listing is what lies at a path.
type Listing struct {
	// Files hold rules. They are in the order of their names, on every replica.
	Files []string
	// Skipped are the entries of a folder that a user may take for rules, and WhySkipped says what kind they are.
	Skipped    []string
	WhySkipped string
}

// Lister finds the rule files as they are now.
type Lister func() (Listing, error)

// At returns the lister that calls [List] on a path.
func At(path string) Lister {
	return func() (Listing, error) { return List(path) }
}

// List returns path if it is a file, or else the rule files in and below it.
func List(path string) (Listing, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return Listing{Files: []string{path}}, err
	}
	l := Listing{WhySkipped: "files that are not named *.yaml or *.yml"}
	if err := l.addFolder(path, 0); err != nil {
		return l, err
	}
	if len(l.Files) == 0 {
		return l, fmt.Errorf("%s holds no *.yaml or *.yml file", path)
	}
	return l, nil
}

// addFolder lists the files in and below a folder. It follows links and skips names
// that begin with a dot, so that each file of a Kubernetes ConfigMap is seen once.
func (l *Listing) addFolder(folder string, depth int) error {
	if depth > maxFolderDepth {
		return fmt.Errorf("%s is more than %d folders deep; is a link in a loop?", folder, maxFolderDepth)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		extension := strings.ToLower(filepath.Ext(path))
		info, err := os.Stat(path)
		switch {
		case err == nil && info.IsDir():
			if err := l.addFolder(path, depth+1); err != nil {
				return err
			}
		case extension == ".yaml" || extension == ".yml":
			l.Files = append(l.Files, path)
		default:
			l.Skipped = append(l.Skipped, path)
		}
	}
	return nil
}

// Read returns the text of the listed files. One that cannot be read fails all.
func (l Listing) Read() ([]ruleyaml.Source, error) {
	sources := make([]ruleyaml.Source, len(l.Files))
	for i, path := range l.Files {
		var text bytes.Buffer
		if err := copyFile(&text, path); err != nil {
			return nil, err
		}
		sources[i] = ruleyaml.Source{Name: path, Text: text.Bytes()}
	}
	return sources, nil
}

// copyFile copies a file's content. It stops one byte past the largest size that
// loads, which is enough for the file to be refused.
func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(to, io.LimitReader(file, ruleyaml.MaxSourceBytes+1))
	return err
}
