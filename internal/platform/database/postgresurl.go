package database

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// This file reads PostgreSQL's URLs. pgx knows most of libpq's parameters. It leaves the rest
// in RuntimeParams, to be sent to the server as settings, so each of those is taken out here.

// Each address of a server gets these times, so that one which is down leaves time for the next.
const (
	dialTimeout    = 2 * time.Second
	connectTimeout = Timeout - time.Second
)

// ignoredParameters change nothing for Tollgate, which has a pool and timeouts of its own, needs
// no telling of PgBouncer, and uses only the primary. All but the first line are other clients'.
var ignoredParameters = []string{
	"client_encoding", "gssdelegation", "gsslib", "load_balance_hosts", "sslcompression", "sslkeylogfile", "tcp_user_timeout",
	"connection_limit", "pgbouncer", "pool_timeout", "socket_timeout", "statement_cache_size", "supa", "uselibpqcompat", "workaround",
	"pool_max_conns", "pool_min_conns", "pool_max_conn_lifetime", "pool_max_conn_idle_time", "pool_health_check_period",
}

// refusedParameters are libpq's, and ask for a check or a mode that Tollgate lacks.
var refusedParameters = []string{"replication", "requirepeer", "sslcrl", "sslcrldir"}

const adviceOnSSLMode = "with no sslmode, a host that is not loopback must have a trusted certificate: name its authority with " +
	"sslrootcert=FILE, or add sslmode=require for TLS with no check, or sslmode=disable for a network that you trust"

var errMalformedURL = errors.New("it must look like postgres://USER@HOST:5432/DATABASE?sslmode=verify-full; " +
	"check its parameters and any % in it, and write = and a space in a value as %3D and %20")

// postgresURL is what a URL says.
type postgresURL struct {
	config *pgx.ConnConfig
	// schema is the one that it names first, as a search path spells it, or "".
	schema string
	// tlsAdvice is set if the certificate is checked although the URL did not ask for that.
	tlsAdvice string
}

// parsePostgresURL reads a URL. No error has any part of its password.
func parsePostgresURL(text string) (*postgresURL, error) {
	config, err := parseWithPgx(text)
	if err != nil {
		return nil, err
	}
	u := &postgresURL{config: config}
	_, query, _ := strings.Cut(text, "?")
	given, _ := url.ParseQuery(query) // pgx has checked it
	if mode := u.missingSSLMode(given); mode != "" {
		separator := "&"
		if query == "" {
			separator = "?"
		}
		if u.config, err = parseWithPgx(strings.TrimRight(text, "?&") + separator + "sslmode=" + mode); err != nil {
			return nil, err
		}
	}
	if wanted := cmp.Or(given.Get("target_session_attrs"), os.Getenv("PGTARGETSESSIONATTRS")); wanted == "read-only" || wanted == "standby" {
		return nil, fmt.Errorf("target_session_attrs=%s asks for a standby, and Tollgate uses only the primary; take it out", wanted)
	}

	u.take("requiressl") // it has become an sslmode
	u.takeSchema()
	if err := cmp.Or(u.takeUnusable(), u.takeDialing(), u.takeTLSVersions()); err != nil {
		return nil, err
	}
	fallbackName := u.take("fallback_application_name")
	u.config.RuntimeParams["application_name"] = cmp.Or(u.take("application_name"), fallbackName, "tollgate")
	return u, nil
}

// parseWithPgx has pgx read a URL. It never passes the parser's whole message on, since that quotes the URL.
func parseWithPgx(text string) (*pgx.ConnConfig, error) {
	_, rest, hasSlashes := strings.Cut(text, "://")
	// With a bare / or @ in the password, a part of it would be taken for the host, and be printed.
	credentials := rest[:max(0, strings.LastIndex(rest, "@"))]
	if strings.ContainsAny(credentials, "@/?#") {
		return nil, errors.New("it has an @ in the wrong place; write @ / ? # in a user or password as %40 %2F %3F %23, or use --database-password-file")
	}
	if !hasSlashes {
		return nil, errMalformedURL
	}
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, withoutURL(err)
	}
	// The names are printed, and a parameter without its ? would be a part of one.
	if strings.Contains(config.Database+config.Host, "password=") {
		return nil, errors.New("its parameters must follow a ?, as in postgres://USER@HOST/DATABASE?sslmode=verify-full")
	}
	return config, nil
}

// withoutURL returns the cause of an error of the parser.
func withoutURL(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file
	}
	failure, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errMalformedURL
	}
	failure.ConnString = ""
	_, cause, _ := strings.Cut(failure.Error(), ": ")
	// Until the URL is split into settings, what a message quotes may be a part of the password.
	if strings.HasPrefix(cause, "failed to parse as") {
		return errMalformedURL
	}
	return errors.New(cause)
}

// take removes a parameter from those that go to the server, and returns its value.
func (u *postgresURL) take(name string) string {
	value := u.config.RuntimeParams[name]
	delete(u.config.RuntimeParams, name)
	return value
}

// missingSSLMode returns the sslmode that is to be added, or "". libpq's own default
// takes any certificate, or none, which is safe only on this machine.
func (u *postgresURL) missingSSLMode(given url.Values) string {
	isGiven := given.Get("sslmode") != "" || given.Get("ssl") == "true" || os.Getenv("PGSSLMODE") != ""
	hosts := []string{u.config.Host}
	for _, fallback := range u.config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	if address := u.config.RuntimeParams["hostaddr"]; address != "" {
		hosts = append(hosts, address)
	}
	switch {
	case isGiven:
		return ""
	case given.Get("requiressl") == "1":
		return "require"
	case slices.ContainsFunc(hosts, isRemote):
		u.tlsAdvice = adviceOnSSLMode
		return "verify-full"
	}
	return ""
}

// isRemote reports whether a host is neither loopback nor the folder of a Unix socket.
func isRemote(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return !address.IsLoopback()
	}
	return !strings.EqualFold(host, "localhost") && !isSocketFolder(host)
}

func isSocketFolder(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "unix"
}

var (
	// searchPathOption finds a search path in the parameter options, where a backslash escapes a space.
	searchPathOption = regexp.MustCompile(`(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)`)
	escapedCharacter = regexp.MustCompile(`\\(.)`)
	firstOfPath      = regexp.MustCompile(`^\s*((?:"[^"]*")+|[^,\s]*)`)
)

// takeSchema finds the schema that the URL names first. Only that one is searched,
// since a later one may have the tables of another deployment.
func (u *postgresURL) takeSchema() {
	var inOptions string
	options := u.take("options")
	for _, found := range searchPathOption.FindAllStringSubmatch(options, -1) {
		inOptions = escapedCharacter.ReplaceAllString(found[1], "$1")
	}
	if rest := strings.TrimSpace(searchPathOption.ReplaceAllString(options, "")); rest != "" {
		u.config.RuntimeParams["options"] = rest
	}

	path := cmp.Or(u.take("search_path"), u.take("currentSchema"), inOptions)
	u.schema = firstOfPath.FindStringSubmatch(path)[1]
	if strings.Trim(u.schema, `"`) == "$user" { // it names a schema only if there is one
		u.schema = path
	}
	if name := u.take("schema"); name != "" {
		u.schema = pgx.Identifier{name}.Sanitize()
	}
}

// takeUnusable drops the parameters that do not matter, and refuses those that cannot be honoured.
func (u *postgresURL) takeUnusable() error {
	for _, name := range ignoredParameters {
		u.take(name)
	}
	for _, name := range refusedParameters {
		if u.take(name) != "" {
			return fmt.Errorf("its parameter %s is one that Tollgate cannot honour; take it out", name)
		}
	}
	if mode := u.take("gssencmode"); mode != "" && mode != "disable" && mode != "prefer" {
		return errors.New("its gssencmode must be disable or prefer, since Tollgate encrypts only with TLS")
	}
	return nil
}

// takeDialing applies hostaddr and the parameters of TCP's keep-alives.
func (u *postgresURL) takeDialing() error {
	numbers := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0}
	for name := range numbers {
		if text := u.take(name); text != "" {
			number, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return fmt.Errorf("its parameter %s must be a whole number", name)
			}
			numbers[name] = int(number)
		}
	}
	dialer := &net.Dialer{Timeout: cmp.Or(u.config.ConnectTimeout, dialTimeout), KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: numbers["keepalives"] != 0, Count: numbers["keepalives_count"],
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
	}}
	u.config.DialFunc, u.config.ConnectTimeout = dialer.DialContext, cmp.Or(u.config.ConnectTimeout, connectTimeout)

	address := u.take("hostaddr")
	if address == "" {
		return nil
	}
	if _, err := netip.ParseAddr(address); err != nil || isSocketFolder(u.config.Host) {
		return errors.New("its hostaddr must be one IP address, beside the name of a host")
	}
	u.config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
	return nil
}

// takeTLSVersions applies the bounds on the version of TLS. Versions before 1.2 are never used.
func (u *postgresURL) takeTLSVersions() error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	least, isLeastKnown := versions[strings.ToLower(u.take("ssl_min_protocol_version"))]
	most, isMostKnown := versions[strings.ToLower(u.take("ssl_max_protocol_version"))]
	if !isLeastKnown || !isMostKnown {
		return errors.New("its ssl_min_protocol_version and ssl_max_protocol_version must be TLSv1.2 or TLSv1.3")
	}
	configs := []*tls.Config{u.config.TLSConfig}
	for _, fallback := range u.config.Fallbacks {
		configs = append(configs, fallback.TLSConfig)
	}
	for _, config := range configs {
		if config != nil {
			config.MinVersion, config.MaxVersion = max(least, tls.VersionTLS12), most
		}
	}
	return nil
}
