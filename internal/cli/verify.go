package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
)

func newLedgerCommand() *cobra.Command {
	r := &remote{}
	verify := r.command("verify", "Check that the ledger adds up, and name each account that is off", func([]string) error { return r.verifyLedger() })
	verify.Long = verify.Short + ".\nIt checks all domains unless one is given, corrects nothing, and exits with 1 if an account is off."
	return r.group("ledger", "Check a running Tollgate's ledger, which tollgate usage shows", verify)
}

// verifyLedger checks all accounts, and prints each finding as it comes.
func (r *remote) verifyLedger() error {
	printer := findingPrinter{to: r.cmd.OutOrStdout(), asJSON: r.asJSON}
	var all ledger.Verification
	for query := (admin.VerifyQuery{Domain: r.domain}); ; {
		part, err := ask(r, admin.VerifyLedger, query, admin.None{})
		if err != nil {
			return fmt.Errorf("the check stopped after %s: %w", plural(all.Accounts, "account"), err)
		}
		for _, finding := range part.Findings {
			printer.print(finding)
		}
		all.Accounts, all.Off, all.Missed = all.Accounts+part.Accounts, all.Off+part.Off, all.Missed+part.Missed
		all.StoreError = cmp.Or(all.StoreError, part.StoreError)
		if query.After = part.Next; part.Next == "" {
			break
		}
		if isTerminal(r.cmd.ErrOrStderr()) {
			r.cmd.PrintErrf("%d accounts so far\r", all.Accounts)
		}
	}

	if err := printer.finish(all); err != nil {
		return err
	}
	if all.StoreError != "" {
		r.cmd.PrintErrf("Usage that the ledger missed may not be listed, since the store cannot be read: %s\n", all.StoreError)
	}
	if all.Off > 0 {
		return fmt.Errorf("the ledger does not add up for %s", plural(all.Off, "account"))
	}
	return nil
}

// findingPrinter prints findings one at a time, as lines or as one object of JSON.
type findingPrinter struct {
	to      io.Writer
	asJSON  bool
	started bool
}

const startOfFindings = `{"findings":[`

// print leaves an error of the output to [findingPrinter.finish], which meets it too.
func (p *findingPrinter) print(f ledger.Finding) {
	if p.asJSON {
		before := startOfFindings
		if p.started {
			before = ","
		}
		text, _ := json.Marshal(f) // strings always marshal
		_, _ = fmt.Fprintf(p.to, "%s\n%s", before, text)
		p.started = true
		return
	}
	verdict := "missed"
	if f.IsFailure() {
		verdict = "OFF"
	}
	_, _ = fmt.Fprintf(p.to, "%-6s  %s  %s  %s  %s: %s\n", verdict, printable(f.Domain), printable(f.Account), printable(f.Scope), f.Check, printable(f.Detail))
}

// finish prints the totals.
func (p *findingPrinter) finish(all ledger.Verification) error {
	if !p.asJSON {
		_, err := fmt.Fprintf(p.to, "Checked %s: %d off, %d with usage that the ledger missed.\n", plural(all.Accounts, "account"), all.Off, all.Missed)
		return err
	}
	before := startOfFindings
	if p.started {
		before = ""
	}
	storeError, _ := json.Marshal(all.StoreError)
	_, err := fmt.Fprintf(p.to, `%s],"accounts":%d,"off":%d,"missed":%d,"store_error":%s}`+"\n", before, all.Accounts, all.Off, all.Missed, storeError)
	return err
}
