package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/billing/webhooks"
)

func newWebhooksCommand() *cobra.Command {
	r := &remote{}
	cmd := r.group("webhooks", "List and retry the webhooks that a running Tollgate could not deliver",
		r.listWebhooksCommand(), r.retryWebhooksCommand())
	// One outbox has all domains' webhooks. Ignoring --domain would retry more than was asked for.
	_ = cmd.PersistentFlags().MarkHidden("domain") // the group has that flag
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		if r.domain != "" {
			return errors.New("webhooks are listed and retried for all domains; leave out --domain")
		}
		return nil
	}
	return cmd
}

// deliveryRows returns the table that shows webhooks.
func deliveryRows(deliveries ...webhooks.Delivery) table {
	rows := table{{"ID", "TYPE", "DOMAIN", "ACCOUNT", "STATE", "ATTEMPTS", "NEXT ATTEMPT", "LAST ERROR"}}
	for _, d := range deliveries {
		rows = append(rows, []string{
			d.ID, d.Type, d.Domain, d.Account, string(d.State), strconv.Itoa(d.Attempts), timeCell(d.NextAttemptAt), d.LastError,
		})
	}
	return rows
}

func (r *remote) listWebhooksCommand() *cobra.Command {
	var state string
	var most int
	cmd := r.command("list [ACCOUNT]", "List the webhooks that are failing or have failed, oldest first", func(args []string) error {
		page, err := askAll(most, func(page admin.PageQuery) (accounts.Page[webhooks.Delivery], error) {
			query := admin.WebhooksQuery{State: state, Account: optionalArg(args, 0), After: page.After, Limit: page.Limit}
			return ask(r, admin.ListWebhooks, query, admin.None{})
		})
		return showPage(r, page, err, deliveryRows)
	})
	cmd.Flags().StringVar(&state, "state", "", "only those in this `state`: waiting, failing or failed")
	cmd.Flags().IntVar(&most, "limit", accounts.DefaultPageSize, "the most to show; 0 is all")
	return cmd
}

func (r *remote) retryWebhooksCommand() *cobra.Command {
	var all bool
	cmd := r.command("retry [ID]", "Send a webhook again now, with four more days of retries", func(args []string) error {
		retried, err := r.retryWebhooks(optionalArg(args, 0), all)
		return show(r, retried, err, func(retried admin.Retried) table {
			return table{{"Queued " + plural(retried.Retried, "webhook") + " again."}}
		})
	})
	cmd.Flags().BoolVar(&all, "all", false, "retry all that are failing or have failed")
	return cmd
}

// retryWebhooks retries the webhook with an id, or else all.
func (r *remote) retryWebhooks(id string, all bool) (admin.Retried, error) {
	switch {
	case all == (id != ""):
		return admin.Retried{}, errors.New("give either a webhook's id or --all")
	case all:
		return ask(r, admin.RetryWebhooks, admin.None{}, admin.None{})
	case !webhooks.IsID(id): // a secret given here by mistake must not travel in a URL
		return admin.Retried{}, webhooks.ErrBadID
	}
	return ask(r, admin.RetryWebhook, admin.WebhookPath{ID: id}, admin.None{})
}
