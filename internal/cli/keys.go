package cli

import (
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

func newKeysCommand() *cobra.Command {
	r := &remote{}
	return r.group("keys", "Manage the API keys of a running Tollgate",
		r.listKeysCommand(), r.createKeyCommand(),
		r.command("show ID", "Show a key; with - for ID, the key itself is read from standard input", func(args []string) error {
			return callKey(r, admin.GetKey, args[0], admin.None{})
		}),
		r.command("expire ID WHEN", "Set when a key expires: a date, a time, a span such as 24h, or never", func(args []string) error {
			return callKey(r, admin.ChangeKey, args[0], accounts.KeyChange{ExpiresAt: accounts.Set(expiryText(args[1]))})
		}),
		r.command("revoke ID", "Revoke a key for good; with - for ID, the key itself is read from standard input", func(args []string) error {
			return callKey(r, admin.RevokeKey, args[0], admin.None{})
		}))
}

// keyRows returns the table that shows keys.
func keyRows(keys ...accounts.Key) table {
	rows := table{{"ID", "ACCOUNT", "STATUS", "CREATED", "EXPIRES", "SOURCE"}}
	for _, k := range keys {
		rows = append(rows, []string{k.ID, k.Account, k.Status, timeCell(k.CreatedAt), timeCell(k.ExpiresAt), string(k.Source)})
	}
	return rows
}

// readKey reads a key from standard input, which keeps it out of the shell's
// history and the list of processes.
func (r *remote) readKey() (string, error) {
	text, err := plaintext.ReadAll(io.LimitReader(r.cmd.InOrStdin(), 4*accounts.MaxKeyBytes))
	return strings.TrimSpace(string(text)), err
}

// callKey makes a call on one key, and prints the key. For the id "-" it reads
// the key itself from standard input.
func callKey[Body any](r *remote, operation admin.Operation[admin.KeyPath, Body, accounts.Key], id string, body Body) error {
	if id == "-" {
		secret, err := r.readKey()
		if err != nil {
			return err
		}
		id = descriptors.DigestOf(secret).ID()
	}
	// A key given here by mistake must not travel in a URL.
	_, hexErr := hex.DecodeString(id)
	isKeyID := hexErr == nil && len(id) == len(descriptors.Digest{}.ID())
	if !isKeyID {
		return errors.New("a key's id is 16 hex digits, as tollgate keys list shows; to give the key itself, write - and pipe it in")
	}
	key, err := askDomain(r, operation, admin.KeyPath{ID: id}, body)
	return show(r, key, err, func(k accounts.Key) table { return keyRows(k) })
}

func (r *remote) listKeysCommand() *cobra.Command {
	return r.command("list ACCOUNT", "List an account's keys", func(args []string) error {
		page, err := askAll(0, func(query admin.PageQuery) (accounts.Page[accounts.Key], error) {
			return askDomain(r, admin.ListKeys, admin.KeysQuery{AccountPath: admin.AccountPath{Account: args[0]}, PageQuery: query}, admin.None{})
		})
		return showPage(r, page, err, keyRows)
	})
}

func (r *remote) createKeyCommand() *cobra.Command {
	var expires string
	var fromStdin bool
	cmd := r.command("create ACCOUNT", "Generate a key and print it, once", func(args []string) error {
		given := accounts.NewKey{ExpiresAt: expiryText(expires)}
		if fromStdin {
			secret, err := r.readKey()
			if err != nil {
				return err
			}
			given.Key = &secret
		}
		key, err := askDomain(r, admin.AddKey, admin.AccountPath{Account: args[0]}, given)
		return show(r, key, err, func(k accounts.IssuedKey) table {
			if k.Secret == "" {
				return keyRows(k.Key)
			}
			r.cmd.PrintErrf("Key %s of %s. Keep it now: it cannot be shown again.\n", k.ID, printable(k.Account))
			return table{{k.Secret}}
		})
	})
	cmd.Example = "  KEY=$(tollgate keys create acme)\n  tollgate keys create acme --stdin < issued-elsewhere.txt"
	cmd.Flags().StringVar(&expires, "expires", "never", "`when` it expires: a date, a time, or a span such as 90d")
	cmd.Flags().BoolVar(&fromStdin, "stdin", false, "import the key on standard input instead")
	return cmd
}
