package format1

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

const fileLockWait = 5 * time.Second

var (
	bucketName = []byte("journal")
	headKey    = []byte("head")
)

// fileJournal is a bbolt file.
type fileJournal struct{ path string }

// FileJournal returns the journal in an accounts.db, which need not exist.
func FileJournal(path string) Journal { return fileJournal{path} }

func (j fileJournal) String() string      { return j.path }
func (j fileJournal) howToRemove() string { return "move that file away" }

func (j fileJournal) readHead(context.Context) (text string, err error) {
	info, err := os.Stat(j.path)
	isMissing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	isEmpty := err == nil && info.Size() == 0
	if isMissing || isEmpty {
		return "", nil
	}
	err = j.inBucket(func(bucket *bbolt.Bucket) error {
		text = string(bucket.Get(headKey))
		return nil
	})
	return text, err
}

func (j fileJournal) readEntries(_ context.Context, count int, each func([]byte) error) error {
	return j.inBucket(func(bucket *bbolt.Bucket) error {
		for index := range uint64(count) {
			entry := bucket.Get(binary.BigEndian.AppendUint64(nil, index))
			if entry == nil {
				return nil
			}
			if err := each(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j fileJournal) setAside(context.Context) error {
	if err := os.Rename(j.path, j.path+".imported"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// inBucket runs use in one transaction, unless the file has no journal.
func (j fileJournal) inBucket(use func(*bbolt.Bucket) error) (err error) {
	// bbolt maps the file, and panics or faults on one that is damaged or cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = damaged(j, fmt.Sprint(fault))
		}
	}()
	db, err := bbolt.Open(j.path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: fileLockWait})
	_, cannotOpen := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist): // another replica has set it aside
		return nil
	case errors.Is(err, bbolterrors.ErrTimeout):
		return fmt.Errorf("%w: %s is locked", ErrPending, j)
	case cannotOpen:
		return Obstacle(fmt.Sprintf("cannot move the accounts of an earlier release to the database: %v", err))
	case err != nil:
		return damaged(j, err.Error())
	}
	defer func() { _ = db.Close() }()

	return db.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket(bucketName); bucket != nil {
			return use(bucket)
		}
		return nil
	})
}
