package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
)

func newTokensCommand() *cobra.Command {
	r := &remote{}
	cmd := r.group("tokens", "Manage the staff tokens of a running Tollgate",
		r.createTokenCommand(),
		r.command("list", "List the staff tokens", func([]string) error {
			page, err := ask(r, admin.ListTokens, admin.None{}, admin.None{})
			return showPage(r, page, err, tokenRows)
		}),
		r.command("revoke NAME", "Revoke a staff token for good", func(args []string) error {
			// A token given here by mistake must not travel in a URL.
			if err := accounts.CheckTokenName(accounts.CleanName(args[0])); err != nil {
				return err
			}
			token, err := ask(r, admin.RevokeToken, admin.TokenPath{Name: args[0]}, admin.None{})
			return show(r, token, err, func(t accounts.Token) table { return tokenRows(t) })
		}),
		r.command("whoami", "Show the name and the role of the token in use", func([]string) error {
			identity, err := ask(r, admin.WhoAmI, admin.None{}, admin.None{})
			return show(r, identity, err, func(i admin.Identity) table { return table{{"ACTOR", "ROLE"}, {i.Actor, i.Role}} })
		}))
	_ = cmd.PersistentFlags().MarkHidden("domain") // a token belongs to none
	return cmd
}

// tokenRows returns the table that shows staff tokens.
func tokenRows(tokens ...accounts.Token) table {
	rows := table{{"NAME", "ROLE", "STATUS", "CREATED", "BY", "REVOKED"}}
	for _, t := range tokens {
		rows = append(rows, []string{t.Name, t.Role, t.Status, timeCell(t.CreatedAt), t.CreatedBy, timeCell(t.RevokedAt)})
	}
	return rows
}

func (r *remote) createTokenCommand() *cobra.Command {
	var role string
	cmd := r.command("create NAME", "Generate a staff token and print it, once", func(args []string) error {
		if r.domain != "" {
			return errors.New("a token works in every domain, so --domain cannot narrow it")
		}
		token, err := ask(r, admin.CreateToken, admin.None{}, accounts.NewToken{Name: args[0], Role: role})
		return show(r, token, err, func(t accounts.IssuedToken) table {
			r.cmd.PrintErrf("Token of %s, with the role %s. Keep it now: it cannot be shown again.\n", printable(t.Name), t.Role)
			return table{{t.Secret}}
		})
	})
	cmd.Example = "  tollgate tokens create dana --role support"
	cmd.Flags().StringVar(&role, "role", "", "what it may do: admin, support or read")
	_ = cmd.MarkFlagRequired("role") // it fails only for an unknown flag
	return cmd
}
