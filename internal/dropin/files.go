package dropin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/rules/files"
)

// runtimeFiles finds the rule files that envoyproxy/ratelimit would load.
//
// That service reads every file in and below the app folder, whatever its
// extension. If it watches the root, it also reads whatever lies beside that
// folder and starts with the folder's name and a dot, such as config.yaml.
type runtimeFiles struct {
	// parent is the folder that holds the app folder, whose name is app.
	parent, app   string
	watchesRoot   bool
	skipsDotNames bool
}

// newRuntimeFiles takes the values of the variables that mappings names for "rules".
func newRuntimeFiles(from []string) runtimeFiles {
	return runtimeFiles{
		parent:        filepath.Join(from[0], from[1]),
		app:           from[2],
		watchesRoot:   from[3] == "true",
		skipsDotNames: from[4] == "true",
	}
}

func (r runtimeFiles) appFolder() string { return filepath.Join(r.parent, r.app) }

// list is a [files.Lister]. Where that service would find no file and so
// limit nothing, it lists the app folder in Tollgate's own way.
func (r runtimeFiles) list() (files.Listing, error) {
	search := fileSearch{
		skipsDotNames: r.skipsDotNames,
		seen:          map[string]bool{},
		found:         files.Listing{WhySkipped: "as with envoyproxy/ratelimit, links to folders and broken links"},
	}
	var err error
	if r.watchesRoot {
		err = search.addFolder(r.parent, r.app+".")
	} else {
		err = search.addFolder(r.appFolder(), "")
	}
	if len(search.found.Files) == 0 {
		return files.List(r.appFolder())
	}
	return search.found, err
}

// fileSearch is one listing in progress.
type fileSearch struct {
	skipsDotNames bool
	// seen holds the real path of each file found. A ConfigMap shows each of its files under two paths.
	seen  map[string]bool
	found files.Listing
}

// addFolder adds the files in and below a folder whose path from there, with a dot for each slash, has a prefix.
func (s *fileSearch) addFolder(folder, prefix string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		// Only root may read lost+found, which a volume has at its top.
		isLostAndFound := name == "lost+found"
		isHidden := s.skipsDotNames && strings.HasPrefix(name, ".")
		if isLostAndFound || isHidden {
			continue
		}
		path := filepath.Join(folder, name)
		restOfPrefix, isOnTheWay := strings.CutPrefix(prefix, name+".")
		hasPrefix := strings.HasPrefix(name, prefix)
		switch {
		case entry.IsDir() && hasPrefix:
			err = s.addFolder(path, "")
		case entry.IsDir() && isOnTheWay:
			err = s.addFolder(path, restOfPrefix)
		case hasPrefix:
			err = s.addFile(path)
		case isOnTheWay && entry.Type() == os.ModeSymlink:
			s.found.Skipped = append(s.found.Skipped, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFile adds a file or a link to one, unless it has been found under another path.
func (s *fileSearch) addFile(path string) error {
	name := filepath.Base(path)
	info, err := os.Stat(path)
	isYAML := strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")
	looksLikeRules := isYAML && !strings.HasPrefix(name, ".")
	switch {
	case err != nil && looksLikeRules:
		return fmt.Errorf("%w; going on would lift that file's limits", err)
	case name == "..data": // the kubelet's link to the folder of a ConfigMap's files
		return nil
	case err != nil || !info.Mode().IsRegular():
		s.found.Skipped = append(s.found.Skipped, path)
		return nil
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if !s.seen[target] {
		s.seen[target] = true
		s.found.Files = append(s.found.Files, path)
	}
	return nil
}
