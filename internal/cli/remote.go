package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
	"github.com/tollgate-rls/tollgate/internal/server"
)

// remote is how a command reaches a running Tollgate.
type remote struct {
	// The values of the flags.
	addr, config string
	stateDir     server.StateDir
	domain       string
	asJSON       bool

	// The running command and its client, which connect sets.
	cmd    *cobra.Command
	client admin.Client
	// tokenFile is where the client's token was read from. It is "" for a token in the settings.
	tokenFile admin.TokenFile
}

func (r *remote) addConnectionFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.addr, "admin-addr", "", "`host:port` or URL of the admin API (default "+server.DefaultAdminAddr+")")
	flags.StringVar(&r.config, settings.FileFlag, "", "the service's settings `file`, to take its addresses, paths and token from")
	r.stateDir.AddFlag(flags)
}

func (r *remote) addFlags(flags *pflag.FlagSet) {
	r.addConnectionFlags(flags)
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

// command returns a subcommand that connects and then runs. It takes the
// arguments that use names, of which those in brackets are optional.
func (r *remote) command(use, short string, run func(args []string) error) *cobra.Command {
	most := strings.Count(use, " ")
	fewest := most - strings.Count(use, "[")
	return &cobra.Command{
		Use: use, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < fewest || len(args) > most {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			if err := r.connect(cmd); err != nil {
				return err
			}
			return run(args)
		},
	}
}

// optionalArg returns the argument at an index, or "" if it was left out.
func optionalArg(args []string, index int) string {
	if index >= len(args) {
		return ""
	}
	return args[index]
}

// connect finds the admin API and its token, from the same settings as the service reads.
func (r *remote) connect(cmd *cobra.Command) error {
	addr := cmp.Or(r.addr, os.Getenv(settings.Variable("admin-addr")))
	service, err := serviceSettings(r.config, addr != "")
	if err != nil {
		return err
	}
	baseURL := adminURL(cmp.Or(addr, service.Admin.Addr))

	// The admin token that was given wins over a generated one, and that over the read token.
	token := service.Admin.Tokens.Admin
	var whyNone error
	if token == "" {
		token, whyNone = r.generatedToken(baseURL, cmp.Or(r.stateDir, service.StateDir).TokenFile())
	}
	token = cmp.Or(token, service.Admin.Tokens.Read)
	if token == "" {
		return fmt.Errorf("there is no admin token: %w", whyNone)
	}
	r.cmd = cmd
	r.client = admin.Client{URL: baseURL, Token: token}
	return nil
}

// generatedToken reads the token that Tollgate generated on this machine. Its error says what to do instead.
func (r *remote) generatedToken(baseURL string, file admin.TokenFile) (string, error) {
	if !isLocalURL(baseURL) {
		// A token generated on this machine is never sent to another.
		return "", errors.New("set TOLLGATE_ADMIN_TOKEN, since the admin address is not a loopback host and port such as " + server.DefaultAdminAddr)
	}
	token, err := file.Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist; start Tollgate first, give the --state-dir that it runs with, or set TOLLGATE_ADMIN_TOKEN",
			cmp.Or(file, "a state folder"))
	case err != nil:
		return "", fmt.Errorf("%w; run this as the user that Tollgate runs as, or set TOLLGATE_ADMIN_TOKEN", err)
	}
	r.tokenFile = file
	return token, nil
}

// tokenRefused returns the error for a call that got 401.
func (r *remote) tokenRefused() error {
	if r.tokenFile != "" {
		return fmt.Errorf("the admin token in %s was refused; give the --state-dir that this Tollgate runs with, or set TOLLGATE_ADMIN_TOKEN", r.tokenFile)
	}
	return errors.New("the admin token was refused; set TOLLGATE_ADMIN_TOKEN to the one that this Tollgate has, or to an active staff token")
}

// serviceSettings reads the service's settings from the variables and from a
// settings file, if one is named. skipAddr leaves out the admin address, which
// for a command may be a URL that the service's flag would refuse.
func serviceSettings(file string, skipAddr bool) (*server.Settings, error) {
	service := &server.Settings{}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	service.AddFlags(flags)
	flags.Lookup("admin-addr").Changed = skipAddr // Resolve leaves a changed flag alone
	if file != "" {
		_ = flags.Set(settings.FileFlag, file) // a string flag takes anything
	}
	_, err := settings.Resolve(flags)
	return service, err
}

// adminURL returns the URL of an admin API, given a URL or the address that it listens on.
func adminURL(addr string) string {
	addr = strings.TrimSuffix(addr, "/")
	host, port, err := net.SplitHostPort(addr)
	onAllInterfaces := err == nil && (host == "" || net.ParseIP(host).IsUnspecified())
	if onAllInterfaces {
		addr = "127.0.0.1:" + port
	}
	if !strings.Contains(addr, "://") {
		addr = "http://" + addr
	}
	return addr
}

// isLocalURL reports whether a URL leads to this machine by loopback.
func isLocalURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && server.IsLoopback(parsed.Host)
}
