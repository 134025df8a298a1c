package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/settings"
)

// remote is how a command reaches a running Tollgate.
type remote struct {
	addr, config string
	stateDir     stateDir
	domain       string
	asJSON       bool

	cmd    *cobra.Command
	client admin.Client
}

func (r *remote) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.addr, "admin-addr", "", "`host:port` or URL of the admin API (default "+defaultAdminAddr+")")
	flags.StringVar(&r.config, settings.FileFlag, "", "the service's settings `file`, to take the address and the token from")
	r.stateDir.addFlag(flags)
	flags.StringVar(&r.domain, "domain", "", "the domain, if the rules have several")
	flags.BoolVar(&r.asJSON, "json", false, "print JSON")
}

// group returns a command whose subcommands call the API.
func (r *remote) group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: noArguments,
		Long: short + ".\nThe token comes from TOLLGATE_ADMIN_TOKEN, or else is the one that Tollgate generated on this machine.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	r.addFlags(cmd.PersistentFlags())
	cmd.AddCommand(commands...)
	return cmd
}

// command returns a subcommand that takes the arguments named in use.
func (r *remote) command(use, short string, run func(args []string) error) *cobra.Command {
	most := strings.Count(use, " ")
	return &cobra.Command{
		Use: use, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > most || len(args) < most-strings.Count(use, "[") {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			if err := r.connect(cmd); err != nil {
				return err
			}
			return run(args)
		},
	}
}

// connect finds the listener and its token by the service's own settings.
func (r *remote) connect(cmd *cobra.Command) error {
	// The variable may be a URL here, which the service's flag would refuse.
	addr := cmp.Or(r.addr, os.Getenv(settings.Variable("admin-addr")))
	service := &replica{}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	service.addFlags(flags)
	flags.Lookup("admin-addr").Changed = addr != ""
	if r.config != "" {
		_ = flags.Set(settings.FileFlag, r.config) // a string flag takes anything
	}
	if _, err := settings.Resolve(flags); err != nil {
		return err
	}

	addr = strings.TrimSuffix(cmp.Or(addr, service.admin.addr), "/")
	if host, port, err := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		addr = "127.0.0.1:" + port
	}
	if !strings.Contains(addr, "://") {
		addr = "http://" + addr
	}
	r.cmd, r.client = cmd, admin.Client{URL: addr, Token: cmp.Or(service.admin.tokens.Admin, service.admin.tokens.Read)}
	// A token generated here is no business of another host.
	if at, err := url.Parse(addr); err == nil && isLoopback(at.Host) && service.admin.tokens.Admin == "" {
		token, _ := admin.TokenFile(cmp.Or(r.stateDir, service.live.stateDir).file(tokenFileName)).Read()
		r.client.Token = cmp.Or(token, r.client.Token)
	}
	if r.client.Token == "" {
		return errors.New("there is no admin token: start Tollgate on this machine first, or set TOLLGATE_ADMIN_TOKEN")
	}
	return nil
}

func ask[T any](r *remote, call admin.Call) (T, error) {
	answer, err := admin.Ask[T](r.cmd.Context(), r.client, call)
	return answer, withTokenAdvice(err)
}

func withTokenAdvice(err error) error {
	if problem, ok := errors.AsType[*admin.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		return errors.New("the admin token was refused; set TOLLGATE_ADMIN_TOKEN to the one that this Tollgate has")
	}
	return err
}

// askDomain makes a call whose path is below the domain's.
func askDomain[T any](r *remote, call admin.Call) (none T, err error) {
	if r.domain == "" {
		domains, err := ask[accounts.Page[accounts.Domain]](r, admin.Call{Method: http.MethodGet, Path: "/domains"})
		if err != nil {
			return none, err
		}
		var names []string
		for _, domain := range domains.Items {
			names = append(names, domain.Name)
		}
		if r.domain, err = onlyDomain(names); err != nil {
			return none, err
		}
	}
	call.Path = pathOf("domains", r.domain) + call.Path
	return ask[T](r, call)
}

// onlyDomain is the domain of a command that names none.
func onlyDomain(names []string) (string, error) {
	if len(names) != 1 {
		return "", errors.New("name a --domain: one of " + strings.Join(names, ", "))
	}
	return names[0], nil
}

func pathOf(segments ...string) (path string) {
	for _, segment := range segments {
		// Dots are escaped so that no name can step up the path, and a space stands for no name.
		path += "/" + strings.ReplaceAll(url.PathEscape(cmp.Or(segment, " ")), ".", "%2E")
	}
	return path
}

// askAll follows a list's pages up to most items, or to its end if most is 0.
func askAll[T any](most int, query url.Values, next func(url.Values) (accounts.Page[T], error)) (all accounts.Page[T], err error) {
	for all.Items = []T{}; ; query.Set("after", all.Next) {
		size := accounts.MaxPageSize
		if most > 0 {
			size = min(size, most-len(all.Items))
		}
		query.Set("limit", strconv.Itoa(size))
		page, err := next(query)
		all.Items, all.Total, all.Next = append(all.Items, page.Items...), page.Total, page.Next
		if err != nil || page.Next == "" || len(all.Items) == most {
			return all, err
		}
	}
}

// table is rows of cells, the first of them headings.
type table [][]string

// show prints an answer as JSON, or else as the table that rows makes of it.
func show[T any](r *remote, answer T, err error, rows func(T) table) error {
	if err != nil {
		return err
	}
	if r.asJSON {
		return json.NewEncoder(r.cmd.OutOrStdout()).Encode(answer)
	}
	return rows(answer).print(r.cmd.OutOrStdout())
}

func showPage[T any](r *remote, page accounts.Page[T], err error, rows func(...T) table) error {
	err = show(r, page, err, func(page accounts.Page[T]) table { return rows(page.Items...) })
	if err == nil && page.Next != "" {
		r.cmd.PrintErrf("Showing %d of %d; --limit 0 shows all.\n", len(page.Items), page.Total)
	}
	return err
}

func (t table) print(to io.Writer) error {
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for i, cell := range row {
			row[i] = printable(cmp.Or(cell, "-"))
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

// printable quotes text that could move a terminal's cursor or reverse its line.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// when turns a span from now, such as 24h or 30d, into a time, and "never" into
// none. Anything else is for the API to read.
func when(text string) string {
	span, err := time.ParseDuration(text)
	if days, daysErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); strings.HasSuffix(text, "d") {
		span, err = time.Duration(days)*24*time.Hour, daysErr
	}
	switch {
	case text == "never":
		return ""
	case strings.TrimSpace(text) == "":
		return "empty" // the API would take it for never; an unset variable must not lift an expiry
	case err == nil:
		return timeCell(time.Now().Add(span))
	}
	return text
}
