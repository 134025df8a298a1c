package cli

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
)

func newLimitsCommand() *cobra.Command {
	r := &remote{}
	return r.group("limits", "Override the named limits outside the tiers of a running Tollgate",
		r.listLimitsCommand(), r.overrideLimitCommand(),
		r.command("revert NAME", "Remove a limit's override before it expires", func(args []string) error {
			return callLimit(r, admin.RevertLimit, args[0], admin.None{})
		}))
}

// namedLimitRows returns the table that shows named limits, with a row for each of their rules.
func namedLimitRows(limits ...accounts.NamedLimit) table {
	rows := table{{"LIMIT", "RULE", "ALLOWS", "OVERRIDDEN UNTIL", "NOTE"}}
	for _, l := range limits {
		var until, note string
		if l.Override != nil {
			until, note = timeCell(l.Override.ExpiresAt), l.Override.Note
		}
		if l.Missing {
			rows = append(rows, []string{l.Name, "", "the rules have no such limit", until, note})
		}
		for _, rule := range l.Rules {
			rows = append(rows, []string{l.Name, rule.Rule, rule.Description, until, note})
		}
	}
	return rows
}

// callLimit changes a limit's override, and prints the limit.
func callLimit[Body any](r *remote, operation admin.Operation[admin.LimitIfMatch, Body, accounts.NamedLimit], name string, body Body) error {
	limit, err := askDomain(r, operation, admin.LimitIfMatch{LimitPath: admin.LimitPath{Name: name}}, body)
	return show(r, limit, err, func(l accounts.NamedLimit) table { return namedLimitRows(l) })
}

func (r *remote) listLimitsCommand() *cobra.Command {
	var overridden bool
	cmd := r.command("list", "List the named limits, with their overrides", func([]string) error {
		page, err := askAll(0, func(query admin.PageQuery) (accounts.Page[accounts.NamedLimit], error) {
			return askDomain(r, admin.ListLimits, admin.LimitsQuery{Overridden: overridden, PageQuery: query}, admin.None{})
		})
		return showPage(r, page, err, namedLimitRows)
	})
	cmd.Flags().BoolVar(&overridden, "overridden", false, "only those with an override")
	return cmd
}

func (r *remote) overrideLimitCommand() *cobra.Command {
	var expires, note string
	cmd := r.command("override NAME KEY=VALUE[,KEY=VALUE]", "Change a limit's figures for a while", func(args []string) error {
		limit, err := figuresJSON(optionalArg(args, 1))
		if err != nil {
			return err
		}
		return callLimit(r, admin.OverrideLimit, args[0], accounts.LimitOverride{Limit: limit, ExpiresAt: expiryText(expires), Note: note})
	})
	cmd.Example = "  tollgate limits override search requests_per_unit=100 --expires 2h --note \"database overloaded\"\n" +
		"  tollgate limits override exports capacity=5,refill_rate=1/minute --expires 30m"
	cmd.Flags().StringVar(&expires, "expires", "", "`when` it ends: a span such as 2h, a time or a date")
	cmd.Flags().StringVar(&note, "note", "", "why, for the others on call")
	_ = cmd.MarkFlagRequired("expires") // it fails only for an unknown flag
	return cmd
}

// figuresJSON turns "capacity=5,refill_rate=1/minute" into a limit's JSON. The values
// are all strings, which the API reads as it does those of a rule file.
func figuresJSON(text string) (json.RawMessage, error) {
	keys := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		_, isRepeated := keys[key]
		if !found || isRepeated {
			return nil, errors.New("give each key to change once, as in a rule file: requests_per_unit=100 or capacity=5,refill_rate=1/minute")
		}
		keys[key] = strings.TrimSpace(value)
	}
	return json.Marshal(keys)
}
