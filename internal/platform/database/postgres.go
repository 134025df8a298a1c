package database

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// The keys of Tollgate's advisory locks: "tollgate" in ASCII, and the next number.
const (
	writersLock = 0x746f6c6c67617465
	schemaLock  = writersLock + 1
)

// rowWait is how long the holder of the writers' lock waits for a row that a
// large import has written. It is short because all other writers wait behind it.
const rowWait = 50 * time.Millisecond

// postgres is the dialect of PostgreSQL.
type postgres struct{ address string }

// openPostgres returns a pool that has not connected yet. password may be nil.
func openPostgres(url string, password func() string) (*sql.DB, dialect, error) {
	config, err := parsePostgresURL(url)
	if err != nil {
		return nil, nil, err
	}
	// This mode prepares no named statement, which PgBouncer would not keep.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	if config.ConnectTimeout == 0 {
		// It is for each host, so one that is down leaves time for the next.
		config.ConnectTimeout = Timeout / 2
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "tollgate"
	}
	pool := stdlib.OpenDB(*config, stdlib.OptionBeforeConnect(func(_ context.Context, config *pgx.ConnConfig) error {
		if password != nil {
			config.Password = password()
		}
		return nil
	}))
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	return pool, postgres{address}, nil
}

// parsePostgresURL reads a URL. It never passes the parser's message on, since that
// quotes the URL with its password.
func parsePostgresURL(url string) (*pgx.ConnConfig, error) {
	_, rest, hasSlashes := strings.Cut(url, "://")
	// With a bare / or @ in the password, a part of it would be taken for the host, and be printed.
	credentials := rest[:max(0, strings.LastIndex(rest, "@"))]
	if strings.ContainsAny(credentials, "@/?#") {
		return nil, errors.New("it has an @ in the wrong place; write @ / ? # in a user or password as %40 %2F %3F %23, or use --database-password-file")
	}
	config, err := pgx.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, file
	}
	if err != nil || !hasSlashes {
		return nil, errors.New("it must look like postgres://USER@HOST:5432/DATABASE?sslmode=verify-full; check its port, its parameters and any % in it")
	}
	// The names are printed, and a parameter without its ? would be a part of one.
	if strings.Contains(config.Database+config.Host, "password=") {
		return nil, errors.New("its parameters must follow a ?, as in postgres://USER@HOST/DATABASE?sslmode=verify-full")
	}
	return config, nil
}

func (p postgres) name() string              { return "PostgreSQL at " + p.address }
func (postgres) engine() string              { return "postgres" }
func (postgres) gooseDialect() goose.Dialect { return goose.DialectPostgres }
func (postgres) placeholder(n int) string    { return "$" + strconv.Itoa(n) }
func (postgres) afterLargeWrite() string     { return "" }
func (postgres) rowsPerInsert() int          { return 2000 }

// rowsToInsert sends each column as one array. A parameter for each value would
// take the server longer to parse than the rows take to write.
func (postgres) rowsToInsert(values []any, width int) (clause string, args []any) {
	arrays := make([]string, width)
	args = make([]any, width)
	for column := range width {
		var sqlType string
		switch values[column].(type) {
		case int64:
			sqlType, args[column] = "bigint", columnOf[int64](values, column, width)
		case bool:
			sqlType, args[column] = "boolean", columnOf[bool](values, column, width)
		case []byte:
			sqlType, args[column] = "bytea", columnOf[[]byte](values, column, width)
		default:
			sqlType, args[column] = "text", columnOf[string](values, column, width)
		}
		arrays[column] = fmt.Sprintf("$%d::%s[]", column+1, sqlType)
	}
	return "SELECT * FROM unnest(" + strings.Join(arrays, ", ") + ")", args
}

// columnOf returns one column of rows that follow one another in values.
func columnOf[T string | int64 | bool | []byte](values []any, column, width int) []T {
	list := make([]T, len(values)/width)
	for row := range list {
		list[row] = values[row*width+column].(T)
	}
	return list
}

func (postgres) nowMicros() string {
	return "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)"
}

// prepareWrite has the server end the transaction of a replica that hangs, which frees its locks.
func (postgres) prepareWrite(idle time.Duration) string {
	return fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL lock_timeout = %d",
		idle.Milliseconds(), lockWait.Milliseconds())
}

func (postgres) skipLocked() string { return " FOR UPDATE SKIP LOCKED" }

func (postgres) lockWriters() string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock(%d); SET LOCAL lock_timeout = %d", int64(writersLock), rowWait.Milliseconds())
}

func (postgres) lockRow(table string) string { return "SELECT 1 FROM " + table + " FOR UPDATE" }

// lockSchema takes an advisory lock, or fails with [ErrBusy]. The lock belongs to a
// transaction that stays open, because a session's lock would be lost behind PgBouncer.
func (p postgres) lockSchema(ctx context.Context, db *DB) (unlock func(), err error) {
	ctx, timer, stop := db.withSilenceTimer(ctx)
	tx, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		err = db.classify(ctx, err)
		stop()
		return nil, err
	}
	unlock = func() {
		timer.Reset(Timeout)
		_ = tx.Rollback() // if it fails, the connection is closed, which unlocks too
		stop()
	}
	var locked bool
	_, err = tx.ExecContext(ctx, p.prepareWrite(largeTimeout))
	if err == nil {
		err = tx.QueryRowContext(ctx, fmt.Sprintf("SELECT pg_try_advisory_xact_lock(%d)", int64(schemaLock))).Scan(&locked)
	}
	timer.Stop()
	if err == nil && !locked {
		err = ErrBusy
	}
	if err != nil {
		err = db.classify(ctx, err)
		unlock()
		return nil, err
	}
	return unlock, nil
}

// sqlState returns PostgreSQL's code for an error, or "" if it is not one of PostgreSQL's.
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

func (postgres) isBusy(err error) bool {
	// A writer is idle for long if its replica is still reading a large import.
	const lockNotAvailable, deadlock, idleTooLong = "55P03", "40P01", "25P03"
	return slices.Contains([]string{lockNotAvailable, deadlock, idleTooLong}, sqlState(err))
}

func (postgres) isMisconfigured(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return true
	}
	if isRefusedByPgBouncer(err) {
		return true
	}
	const badLogin, noSuchDatabase, noSuchSchema, notAllowedOrInvalid = "28", "3D", "3F", "42"
	for _, class := range []string{badLogin, noSuchDatabase, noSuchSchema, notAllowedOrInvalid} {
		if strings.HasPrefix(sqlState(err), class) {
			return true
		}
	}
	return false
}

// isRefusedByPgBouncer reports whether PgBouncer refused the login or the database's name.
// It goes by the message, because PgBouncer has one code for all errors, outages included.
func isRefusedByPgBouncer(err error) bool {
	const protocolViolation = "08P01"
	refusals := []string{"authentication failed", "no such database", "does not exist"}
	says := func(refusal string) bool { return strings.Contains(err.Error(), refusal) }
	return sqlState(err) == protocolViolation && slices.ContainsFunc(refusals, says)
}
