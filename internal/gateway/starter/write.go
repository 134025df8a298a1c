package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write puts the files in a folder, which it makes if need be, and returns the
// paths that it wrote. It never overwrites: a file that already has the same
// text is left alone, and if any has another text, nothing is written.
func Write(folder string, files []File) (written []string, err error) {
	var missing []File
	var inTheWay []string
	for _, file := range files {
		path := filepath.Join(folder, file.Path)
		_, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, File{path, file.Text})
		case err != nil:
			return nil, err
		case !hasText(path, file.Text):
			inTheWay = append(inTheWay, path)
		}
	}
	if len(inTheWay) > 0 {
		return nil, fmt.Errorf("nothing was written, because that would overwrite %s; name another folder", strings.Join(inTheWay, " and "))
	}
	for _, file := range missing {
		if err := create(file); err != nil {
			return written, err
		}
		written = append(written, file.Path)
	}
	return written, nil
}

func hasText(path, text string) bool {
	found, err := os.ReadFile(path)
	return err == nil && string(found) == text
}

// create writes a file that must not exist yet. If it fails, it leaves no part of the file.
func create(file File) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, writeErr := out.WriteString(file.Text)
	if err := errors.Join(writeErr, out.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Path))
	}
	return nil
}
