package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// This file wraps pgx's driver for database/sql, which takes a round trip for each statement. Here BEGIN and
// the statements of [Tx.Queue] wait, and go to the server in one pipeline with the next one whose answer is needed.

// refuseStandby fails on a standby, whose data may be old. It opens every transaction, since behind
// PgBouncer the server can change while a connection lasts.
const refuseStandby = `DO $$BEGIN IF pg_is_in_recovery() THEN
	RAISE read_only_sql_transaction USING MESSAGE = 'this address leads to a standby, and not to the primary';
END IF; END$$`

// refuseMissingSchema fails if the search path has no schema that the user may use.
const refuseMissingSchema = `DO $$BEGIN IF current_schema() IS NULL THEN
	RAISE invalid_schema_name USING MESSAGE = 'the schema does not exist, or is closed to this user; create it with CREATE SCHEMA';
END IF; END$$`

// warningKey is that of the latest warning among a connection's custom data.
const warningKey = "warning"

// postgresConnector makes connections to the primary.
type postgresConnector struct {
	driver.Connector
	// preamble has the statements that open each transaction. They have no parameters.
	preamble []string
	// tlsAdvice is added to a failure of TLS, unless it is "".
	tlsAdvice string
}

// newPostgresConnector takes a URL's configuration over. password may be nil.
func newPostgresConnector(u *postgresURL, password func() string) *postgresConnector {
	c := &postgresConnector{preamble: []string{refuseStandby}, tlsAdvice: u.tlsAdvice}
	checks := c.preamble
	if u.schema != "" {
		// PgBouncer would refuse the search path as a parameter of the connection.
		c.preamble = append(c.preamble, "SELECT set_config('search_path', '"+strings.ReplaceAll(u.schema, "'", "''")+"', TRUE)")
		checks = append(slices.Clone(c.preamble), refuseMissingSchema)
	}

	config := u.config
	// This mode prepares no named statement, which PgBouncer would not keep.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	validateAsAsked := config.ValidateConnect
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		// PgBouncer drops its own connection to a standby only if the client leaves within a transaction.
		err := conn.Exec(ctx, "BEGIN; "+strings.Join(checks, "; ")+"; ROLLBACK").Close()
		if err != nil || validateAsAsked == nil {
			return err
		}
		return validateAsAsked(ctx, conn)
	}
	// A connection that takes no writes is closed, so that the next one looks for the primary anew.
	staysOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, failure *pgconn.PgError) bool {
		return failure.Code != codeReadOnly && staysOpen(conn, failure)
	}
	config.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.SeverityUnlocalized == "WARNING" {
			conn.CustomData()[warningKey] = notice.Message
		}
	}
	askForPassword := func(_ context.Context, config *pgx.ConnConfig) error {
		if password != nil {
			config.Password = password()
		}
		return nil
	}
	c.Connector = stdlib.GetConnector(*config, stdlib.OptionBeforeConnect(askForPassword), stdlib.OptionShouldPing(seemsClosed))
	return c
}

// seemsClosed reports whether the server has sent anything to a connection that has been idle, as it does
// when it closes one. pgx would otherwise ping every such connection, which is a round trip.
func seemsClosed(ctx context.Context, idle stdlib.ShouldPingParams) bool {
	if idle.IdleDuration < time.Second {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	_, err := idle.Conn.PgConn().ReceiveMessage(ctx)
	return !pgconn.Timeout(err)
}

// Connect implements [driver.Connector].
func (c *postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	switch {
	case err == nil:
		return &postgresConn{Conn: conn.(*stdlib.Conn), preamble: c.preamble}, nil
	case c.tlsAdvice != "" && isFailureOfTLS(err):
		return nil, fmt.Errorf("%w; %s", err, c.tlsAdvice)
	}
	return nil, err
}

// queuedArgs, as the only argument of a statement, has its arguments, and asks that it be queued.
type queuedArgs []any

// pipelinedQueries, as the only argument of a query, are sent in its place. Each gives one result set.
type pipelinedQueries []Query

// postgresConn is a connection. database/sql lets one goroutine use it at a time.
type postgresConn struct {
	*stdlib.Conn
	preamble []string
	// isInTransaction is set from BeginTx on, although the server may not have heard of that yet.
	isInTransaction bool
	// waiting has the statements that are yet to be sent.
	waiting pgx.Batch
}

func (c *postgresConn) queuePreamble() {
	for _, statement := range c.preamble {
		c.waiting.Queue(statement)
	}
}

// send sends the waiting statements.
func (c *postgresConn) send(ctx context.Context) pgx.BatchResults {
	batch := c.waiting
	c.waiting = pgx.Batch{}
	return c.Conn.Conn().SendBatch(ctx, &batch)
}

// execAfterWaiting sends the waiting statements and one more, and returns the outcome of that.
func (c *postgresConn) execAfterWaiting(ctx context.Context, statement string, args ...any) (outcome pgconn.CommandTag, _ error) {
	c.waiting.Queue(statement, args...).Exec(func(tag pgconn.CommandTag) error {
		outcome = tag
		return nil
	})
	err := c.send(ctx).Close()
	return outcome, err
}

// ExecContext implements [driver.ExecerContext]. A text with no arguments may have several statements.
func (c *postgresConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if queued, isQueued := onlyArgument[queuedArgs](args); isQueued {
		c.waiting.Queue(statement, queued...)
		return driver.ResultNoRows, nil
	}
	if len(args) > 0 {
		if !c.isInTransaction {
			c.queuePreamble()
		}
		outcome, err := c.execAfterWaiting(ctx, statement, valuesOf(args)...)
		return driver.RowsAffected(outcome.RowsAffected()), err
	}

	if !c.isInTransaction {
		statement = strings.Join(c.preamble, "; ") + "; " + statement
	} else if c.waiting.Len() > 0 {
		if err := c.send(ctx).Close(); err != nil {
			return nil, err
		}
	}
	return c.Conn.ExecContext(ctx, statement, nil)
}

// QueryContext implements [driver.QueryerContext].
func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !c.isInTransaction {
		c.queuePreamble()
	}
	queries, isPipelined := onlyArgument[pipelinedQueries](args)
	before := c.waiting.Len()
	switch {
	case !isPipelined && before == 0:
		return c.Conn.QueryContext(ctx, query, args)
	case !isPipelined:
		queries = pipelinedQueries{{Text: query, Args: valuesOf(args)}}
	}
	for _, q := range queries {
		c.waiting.Queue(q.Text, q.Args...)
	}

	rows := &pipelineRows{results: c.send(ctx), setsLeft: len(queries)}
	var err error
	for i := 0; i < before && err == nil; i++ {
		_, err = rows.results.Exec()
	}
	if err == nil {
		err = rows.NextResultSet()
	}
	if err != nil {
		_ = rows.Close() // it has the same error
		return nil, err
	}
	return rows, nil
}

func onlyArgument[T queuedArgs | pipelinedQueries](args []driver.NamedValue) (value T, found bool) {
	if len(args) == 1 {
		value, found = args[0].Value.(T)
	}
	return value, found
}

func valuesOf(args []driver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	return values
}

// BeginTx implements [driver.ConnBeginTx]. It sends nothing. Whatever the server's default, a transaction that
// only reads sees one moment, and each statement of any other sees what was committed before it.
func (c *postgresConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options.ReadOnly {
		c.waiting.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	} else {
		c.waiting.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	}
	c.queuePreamble()
	c.isInTransaction = true
	return &postgresTx{conn: c, ctx: ctx}, nil
}

// postgresTx is a transaction. ctx bounds its commit and its rollback.
type postgresTx struct {
	conn *postgresConn
	ctx  context.Context
}

// Commit implements [driver.Tx]. A commit whose wait for a synchronous standby is cancelled
// succeeds with a warning, and may yet be lost. That is an error here.
func (tx *postgresTx) Commit() error {
	data := tx.conn.Conn.Conn().PgConn().CustomData()
	delete(data, warningKey)
	outcome, err := tx.conn.execAfterWaiting(tx.ctx, "COMMIT")
	_ = tx.Rollback() // a waiting statement that fails leaves the transaction open
	switch warning := data[warningKey]; {
	case err != nil:
		return err
	case outcome.String() != "COMMIT":
		return pgx.ErrTxCommitRollback
	case warning != nil:
		return fmt.Errorf("the server warns: %s", warning)
	}
	return nil
}

// Rollback implements [driver.Tx]. If it fails it closes the connection, which rolls back too.
func (tx *postgresTx) Rollback() error {
	const idle = 'I'
	tx.conn.waiting, tx.conn.isInTransaction = pgx.Batch{}, false
	conn := tx.conn.Conn.Conn()
	if conn.IsClosed() || conn.PgConn().TxStatus() == idle {
		return nil
	}
	if _, err := conn.Exec(tx.ctx, "ROLLBACK"); err != nil {
		return errors.Join(err, conn.Close(tx.ctx))
	}
	return nil
}

// pipelineRows are the result sets of the queries at the end of a pipeline.
type pipelineRows struct {
	results  pgx.BatchResults
	current  pgx.Rows
	setsLeft int
}

// HasNextResultSet implements [driver.RowsNextResultSet].
func (r *pipelineRows) HasNextResultSet() bool { return r.setsLeft > 0 }

// NextResultSet implements [driver.RowsNextResultSet].
func (r *pipelineRows) NextResultSet() (err error) {
	if r.setsLeft == 0 {
		return io.EOF
	}
	r.setsLeft--
	r.current, err = r.results.Query()
	return err
}

// Columns implements [driver.Rows].
func (r *pipelineRows) Columns() (names []string) {
	for _, field := range r.current.FieldDescriptions() {
		names = append(names, field.Name)
	}
	return names
}

// Next implements [driver.Rows].
func (r *pipelineRows) Next(row []driver.Value) (err error) {
	if !r.current.Next() {
		if err = r.current.Err(); err == nil && r.setsLeft == 0 {
			err = r.Close() // a statement outside a transaction commits only now
		}
		if err != nil {
			return err
		}
		return io.EOF
	}
	types, raw := r.current.Conn().TypeMap(), r.current.RawValues()
	for i, field := range r.current.FieldDescriptions() {
		columnType, isKnown := types.TypeForOID(field.DataTypeOID)
		if !isKnown {
			row[i] = string(raw[i])
			continue
		}
		if row[i], err = columnType.Codec.DecodeDatabaseSQLValue(types, field.DataTypeOID, field.Format, raw[i]); err != nil {
			return err
		}
	}
	return nil
}

// Close implements [driver.Rows].
func (r *pipelineRows) Close() error {
	if r.current != nil {
		r.current.Close()
	}
	return r.results.Close()
}
