package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
)

// usageRows returns the table that shows a usage, with a row for each limit. It has
// columns for credit and overage if a limit has either.
func usageRows(usage accounts.Usage) table {
	var paidHeadings []string
	if slices.ContainsFunc(usage.Limits, func(l accounts.LimitUsage) bool { return l.Paid != nil }) {
		paidHeadings = []string{"FROM CREDIT", "CREDIT LEFT", "OVERAGE"}
	}
	rows := table{slices.Concat([]string{"LIMIT", "USED"}, paidHeadings, []string{"REMAINING", "RESETS", "ALLOWS"})}
	for _, l := range usage.Limits {
		used, remaining := strconv.FormatUint(l.Used, 10), strconv.FormatUint(l.Remaining, 10)
		if l.Unlimited {
			used, remaining = "", ""
		}
		paid := make([]string, len(paidHeadings))
		if p := l.Paid; p != nil {
			paid = []string{fmt.Sprint(p.FromCredit), fmt.Sprint(p.Credit), fmt.Sprintf("%d of %d", p.Overage, p.MaxOverage)}
		}
		rows = append(rows, slices.Concat([]string{l.Name, used}, paid, []string{remaining, timeCell(l.ResetAt), l.Description}))
	}
	return rows
}

func (r *remote) usageCommand() *cobra.Command {
	return r.command("usage ACCOUNT", "Show how much of its limits an account has used", func(args []string) error {
		usage, err := askDomain(r, admin.GetAccountUsage, admin.AccountPath{Account: args[0]}, admin.None{})
		return show(r, usage, err, usageRows)
	})
}

func (r *remote) resetUsageCommand() *cobra.Command {
	var edit accounts.UsageChange
	var all bool
	cmd := r.command("reset ACCOUNT [LIMIT]", "Reset an account's usage of one limit or of all, or set it", func(args []string) error {
		account, limitArg := admin.AccountPath{Account: args[0]}, optionalArg(args, 1)
		if limitArg != "" && edit.Limit != "" {
			return errors.New("name the limit once: with --limit, or after the account")
		}
		edit.Limit = cmp.Or(edit.Limit, limitArg)
		switch {
		case all && edit.Limit != "":
			return errors.New("give either a limit or --all")
		case !all && edit.Limit == "":
			if err := r.refuseIfHasQuota(account); err != nil {
				return err
			}
		}
		usage, err := askDomain(r, admin.SetAccountUsage, account, edit)
		return show(r, usage, err, usageRows)
	})
	flags := cmd.Flags()
	flags.StringVar(&edit.Limit, "limit", "", "the `name` of the limit to reset")
	flags.BoolVar(&all, "all", false, "reset every limit, quotas included")
	edit.Used = flags.Uint64("used", 0, "the `count` to set it to")
	return cmd
}

// refuseIfHasQuota keeps a reset that was meant for a rate from giving away a month's quota.
func (r *remote) refuseIfHasQuota(account admin.AccountPath) error {
	usage, err := askDomain(r, admin.GetAccountUsage, account, admin.None{})
	if err != nil {
		return err
	}
	at := slices.IndexFunc(usage.Limits, func(l accounts.LimitUsage) bool { return l.Quota })
	if at < 0 {
		return nil
	}
	return fmt.Errorf("this would also give back the quota %q; add --limit NAME to reset one limit, or --all", usage.Limits[at].Name)
}
