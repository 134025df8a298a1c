package main

import (
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// invitation returns a curl line to try the rules with. It takes no value from
// them, since any may be a secret.
func invitation(rules *descriptors.Rules, at *net.TCPAddr) string {
	request := sampleRequest(rules)
	if request == nil {
		return ""
	}
	var entries []string
	for _, entry := range request.Descriptors[0].Entries {
		entries = append(entries, fmt.Sprintf(`{"key":%s,"value":%s}`, quote(entry.Key), quote(entry.Value)))
	}
	body := fmt.Sprintf(`{"domain":%s,"descriptors":[{"entries":[%s]}]}`, quote(request.Domain), strings.Join(entries, ","))
	addr := at.String()
	if at.IP.IsUnspecified() {
		addr = "localhost:" + strconv.Itoa(at.Port)
	}
	return fmt.Sprintf("\nTry it:\n\n  curl -i http://%s/json -d '%s'\n\n", addr, body)
}

// quote returns text as JSON that can stand between a shell's single quotes.
func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return strings.ReplaceAll(string(quoted), "'", `\u0027`)
}

// sampleRequest returns a request that reaches a limit, or else any, or nil.
func sampleRequest(rules *descriptors.Rules) (sample *descriptors.Request) {
	for _, name := range rules.DomainNames() {
		for _, rule := range rules.Domain(name).Rules {
			var entries []descriptors.Entry
			for ; ; rule = rule.Rules[0] {
				value := "example"
				if rule.TierFrom == descriptors.FromAPIKeys {
					value = "demo-free"
				}
				if entries = append(entries, descriptors.Entry{Key: rule.Key, Value: value}); len(rule.Rules) == 0 {
					break
				}
			}
			request := &descriptors.Request{Domain: name, Descriptors: []descriptors.Descriptor{{Entries: entries}}}
			if len(rules.Plan(request, nil, nil).Charges) > 0 {
				return request
			}
			if sample == nil {
				sample = request
			}
		}
	}
	return sample
}
