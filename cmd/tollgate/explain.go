package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/settings"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

func newExplainCommand() *cobra.Command {
	var path, domain string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain DESCRIPTOR...",
		Short: "Show which rule and limits a descriptor reaches, or where matching stops",
		Long: "Show which rule and limits each descriptor of a request reaches, or where matching stops.\n" +
			`A descriptor is its entries as key=value, joined by commas. Write \, for a comma in a value.` + "\n" +
			"Only the rule files are read: accounts and keys added while running are not known here.",
		Example: "  tollgate explain api_key=demo-free remote_address=192.0.2.1\n" +
			"  tollgate explain --rules rules.yaml --domain shop tier=pro,api_key=ann",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path = cmp.Or(path, os.Getenv(settings.Variable("rules")), defaultRules)
			rules, err := loadRules(cmd.ErrOrStderr(), path)
			if err != nil {
				return withRulesAdvice(path, err)
			}
			request, err := parseRequest(rules, domain, args)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(rules.Explain(request))
			}
			return printExplanations(cmd.OutOrStdout(), rules.Explain(request))
		},
	}
	cmd.Flags().StringVar(&path, "rules", "", "`path` of a rule file or folder (default "+defaultRules+")")
	cmd.Flags().StringVar(&domain, "domain", "", "the request's domain, if the rules have several")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

var entryText = regexp.MustCompile(`(?s)(\\,|[^,])+`)

func parseRequest(rules *descriptors.Rules, domain string, args []string) (*descriptors.Request, error) {
	if names := rules.DomainNames(); domain == "" && len(names) > 1 {
		return nil, errors.New("name a --domain: one of " + strings.Join(names, ", "))
	} else if domain == "" {
		domain = names[0]
	}
	request := &descriptors.Request{Domain: domain, Descriptors: make([]descriptors.Descriptor, len(args))}
	for i, arg := range args {
		for n, entry := range entryText.FindAllString(arg, -1) {
			key, value, ok := strings.Cut(strings.ReplaceAll(entry, `\,`, ","), "=")
			if !ok {
				return nil, fmt.Errorf("entry %d of descriptor %d is not key=value; the domain goes in --domain", n+1, i+1)
			}
			request.Descriptors[i].Entries = append(request.Descriptors[i].Entries, descriptors.Entry{Key: key, Value: value})
		}
	}
	return request, nil
}

func printExplanations(to io.Writer, explanations []descriptors.Explanation) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	row := func(heading, text string) {
		if text != "" {
			_, _ = fmt.Fprintf(table, "  %s\t%s\n", heading, text)
		}
	}
	for i, e := range explanations {
		_, _ = fmt.Fprintf(table, "Descriptor %d: %s\n", i+1, e.Why)
		for _, step := range e.Steps {
			row("entry", fmt.Sprintf("%s matches %s by %s", step.Key, step.Position, step.By))
		}
		row("rule", e.Rule)
		row("account", e.Account)
		row("tier", e.Tier)
		for _, limit := range e.Limits {
			if limit.Replaced {
				limit.Description += " (replaced)"
			}
			row("limit", limit.Name+": "+limit.Description)
		}
	}
	return table.Flush()
}
