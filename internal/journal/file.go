package journal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
)

// File is a journal in a bbolt file, which the first write creates. It is open
// only during a call, so replicas on one machine can share it.
type File struct{ Path string }

const fileLockWait = 30 * time.Second

var (
	bucketName = []byte("journal")
	headKey    = []byte("head")
)

func entryKey(index int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(index)) }

func (f File) String() string { return f.Path }

// Head implements [Journal].
func (f File) Head(context.Context) (head Head, err error) {
	err = f.view(func(bucket *bbolt.Bucket) (err error) {
		head, err = parseHead(string(bucket.Get(headKey)))
		return err
	})
	return head, err
}

// Read implements [Journal].
func (f File) Read(_ context.Context, from, count int) (entries [][]byte, err error) {
	err = f.view(func(bucket *bbolt.Bucket) error {
		for index := from; index < from+count; index++ {
			if entry := bucket.Get(entryKey(index)); entry != nil {
				entries = append(entries, bytes.Clone(entry))
			}
		}
		return nil
	})
	return entries, err
}

// Append implements [Journal].
func (f File) Append(_ context.Context, old, next Head, entry []byte) error {
	return f.update(old, func(bucket *bbolt.Bucket) error {
		return errors.Join(bucket.Put(entryKey(old.Entries), entry), bucket.Put(headKey, []byte(next.text())))
	})
}

// Replace implements [Journal].
func (f File) Replace(_ context.Context, old Head, entries iter.Seq[[]byte], next func() Head) error {
	return f.update(old, func(bucket *bbolt.Bucket) error {
		index := 0
		for entry := range entries {
			if err := bucket.Put(entryKey(index), entry); err != nil {
				return err
			}
			index++
		}
		for ; index < old.Entries; index++ {
			if err := bucket.Delete(entryKey(index)); err != nil {
				return err
			}
		}
		return bucket.Put(headKey, []byte(next().text()))
	})
}

// Replacing implements [Journal]. Nobody can read the file during a Replace.
func (File) Replacing(context.Context) (bool, error) { return false, nil }

func (f File) view(read func(*bbolt.Bucket) error) error {
	if info, err := os.Stat(f.Path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	return f.open(true, func(db *bbolt.DB) error {
		return db.View(func(tx *bbolt.Tx) error {
			if bucket := tx.Bucket(bucketName); bucket != nil {
				return read(bucket)
			}
			return nil
		})
	})
}

func (f File) update(old Head, change func(*bbolt.Bucket) error) error {
	if f.Path == "" {
		return errors.New("there is no home folder for the data file; set --state-dir or --redis-url")
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return fmt.Errorf("%w; set --state-dir to a folder that can be written, or --redis-url", err)
	}
	return f.open(false, func(db *bbolt.DB) error {
		return db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(bucketName)
			if err != nil {
				return err
			}
			if string(bucket.Get(headKey)) != old.text() {
				return ErrConflict
			}
			return change(bucket)
		})
	})
}

func (f File) open(readOnly bool, use func(*bbolt.DB) error) (err error) {
	// bbolt maps the file, and panics or faults on one that is damaged or cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("it is damaged: %v", fault)
		}
	}()
	db, err := bbolt.Open(f.Path, 0o600, &bbolt.Options{ReadOnly: readOnly, Timeout: fileLockWait})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return use(db)
}
