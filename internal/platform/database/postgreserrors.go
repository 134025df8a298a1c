package database

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// This file says what PostgreSQL's errors mean for the caller.

// Codes of PostgreSQL's errors. One of two characters is a class of them.
const (
	codeConnectionFailed  = "08"
	codeProtocolViolation = "08P01"
	codeReadOnly          = "25006"
	codeIdleTooLong       = "25P03"
	codeBadLogin          = "28"
	codeNoSuchDatabase    = "3D"
	codeNoSuchSchema      = "3F"
	codeDeadlock          = "40P01"
	codeDeniedOrInvalid   = "42"
	codeOutOfResources    = "53"
	codeLockNotAvailable  = "55P03"
	codeStoppedByOperator = "57"
	codeSystemError       = "58"
	codeInternalError     = "XX"
)

// hasCode reports whether an error is PostgreSQL's, with one of some codes or classes.
func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(failure.Code, code) })
}

func (postgres) isBusy(err error) bool {
	// A writer is idle for long if its replica is still reading a large import.
	return hasCode(err, codeLockNotAvailable, codeDeadlock, codeIdleTooLong)
}

// isRolledBack is true of an error after which the server goes on. One that ends the session may follow the commit.
func (postgres) isRolledBack(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.SeverityUnlocalized == "ERROR" && !hasCode(err, codeConnectionFailed)
}

func (postgres) isMisconfigured(err error) bool {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isOfConnecting := errors.AsType[*pgconn.ConnectError](err)
	isDenied := hasCode(err, codeBadLogin, codeNoSuchDatabase, codeNoSuchSchema, codeDeniedOrInvalid) || isRefusedByPgBouncer(err)
	return isUntrusted || isDenied || isOfConnecting && !isOutage(err)
}

// isOutage reports whether a connection failed because the server is away, busy or no primary.
// Any other failure comes from a server that has answered, and will answer the same again.
func isOutage(err error) bool {
	const tlsAlert = "remote error"
	network, isOfNetwork := errors.AsType[*net.OpError](err)
	_, isOfDNS := errors.AsType[*net.DNSError](err)
	isUnreachable := isOfDNS || isOfNetwork && network.Op != tlsAlert
	isSilent := pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	isCut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	isNoPrimary := hasCode(err, codeReadOnly) || errors.Is(err, pgconn.ErrReadOnlyConnection) || errors.Is(err, pgconn.ErrStandbyConnection)
	isUnwell := hasCode(err, codeConnectionFailed, codeOutOfResources, codeStoppedByOperator, codeSystemError, codeInternalError)
	return isUnreachable || isSilent || isCut || isNoPrimary || isUnwell
}

// isFailureOfTLS reports whether the server has no TLS, or a certificate that is not trusted.
func isFailureOfTLS(err error) bool {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return isUntrusted || strings.Contains(err.Error(), "server refused TLS") // pgx has no type for that
}

// isRefusedByPgBouncer reports whether PgBouncer refused the login, the database's name or a parameter.
// It goes by the message, because PgBouncer has one code for all errors, outages included.
func isRefusedByPgBouncer(err error) bool {
	refusals := []string{
		"authentication failed", "no such database", "no such user", "does not exist", "unsupported startup parameter", "SSL required",
	}
	says := func(refusal string) bool { return strings.Contains(err.Error(), refusal) }
	return hasCode(err, codeProtocolViolation) && slices.ContainsFunc(refusals, says)
}
