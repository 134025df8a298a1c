package dropin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// The functions in this file convert variables to a setting. Each gets the values
// of the variables that its entry in mappings names, in that order.

func asIs(from []string) (string, error) { return strings.TrimSpace(from[0]), nil }

func commaSeparated(from []string) (string, error) { return strings.Join(from, ","), nil }

func negated(from []string) (string, error) { return strconv.FormatBool(from[0] != "true"), nil }

func required(from []string) (string, error) {
	if strings.TrimSpace(from[0]) == "" {
		return "", errors.New("it must be set, given the other variables")
	}
	return asIs(from)
}

func hostAndPort(from []string) (string, error) {
	return net.JoinHostPort(strings.Trim(from[0], "[]"), strings.TrimSpace(from[1])), nil
}

func socketOrHostAndPort(from []string) (string, error) {
	if socket := from[0]; socket != "" {
		return settings.SocketPrefix + socket, nil
	}
	return hostAndPort(from[1:])
}

func logLevel(from []string) (string, error) {
	level := strings.ToLower(strings.TrimSpace(from[0]))
	nearest := map[string]string{"trace": "debug", "warning": "warn", "fatal": "error", "panic": "error"}
	return cmp.Or(nearest[level], level), nil
}

// colonPairs turns a:1,b:2 into a=1,b=2.
func colonPairs(from []string) (string, error) {
	if strings.TrimSpace(from[0]) == "" {
		return "", nil
	}
	items := strings.Split(from[0], ",")
	for i, item := range items {
		name, value, found := strings.Cut(item, ":")
		if !found {
			return "", errors.New("it must be a list such as a:1,b:2")
		}
		items[i] = name + "=" + value
	}
	return commaSeparated(items)
}

// healthNeedsRules says whether the health check fails until the first rules
// arrive. That stands in for envoyproxy/ratelimit keeping its ports closed until then.
func healthNeedsRules(from []string) (string, error) {
	startsWithout, unhealthyWithout := from[0] == "true", from[1] == "true"
	return strconv.FormatBool(!startsWithout || unhealthyWithout), nil
}

// ruleFolder returns the folder that messages name. [runtimeFiles] finds the files themselves.
func ruleFolder(from []string) (string, error) { return newRuntimeFiles(from).appFolder(), nil }

// logFormat takes any word but json for text, as envoyproxy/ratelimit does.
func logFormat(from []string) (string, error) {
	format := strings.ToLower(strings.TrimSpace(from[0]))
	if format == "" || format == "json" {
		return format, nil
	}
	return "text", nil
}

// headerNames leaves out each header whose name is empty or cannot be sent.
func headerNames(from []string) (string, error) {
	var problem error
	sendable := make([]string, len(from))
	for i, name := range from {
		name = strings.TrimSpace(name)
		if httpguts.ValidHeaderFieldName(name) {
			sendable[i] = name
		} else if name != "" {
			problem = warning(fmt.Sprintf("%q is not a header's name, so that header is left out", name))
		}
	}
	return strings.Join(sendable, ","), problem
}

// keyPrefix replaces braces, which Redis Cluster would take for the hash tag in place of Tollgate's own.
func keyPrefix(from []string) (string, error) {
	prefix := strings.TrimSpace(from[0])
	if !strings.ContainsAny(prefix, "{}") {
		return prefix, nil
	}
	prefix = strings.NewReplacer("{", "(", "}", ")").Replace(prefix)
	return prefix, warning(fmt.Sprintf("Tollgate sets its own hash tags, so its keys start with %s", prefix))
}

// firstIfBoth is for a certificate and its key, of which one alone does nothing.
func firstIfBoth(from []string) (string, error) {
	if from[0] != "" && from[1] == "" {
		return "", warning("a certificate and its key must both be set, so no certificate is shown")
	}
	return asIs(from)
}

// namedPairs keeps the items of a list such as a=1,b=2 that have a name and an equals sign.
func namedPairs(from []string) (string, error) {
	return commaSeparated(slices.DeleteFunc(strings.Split(from[0], ","), func(item string) bool {
		name, _, found := strings.Cut(item, "=")
		return !found || strings.TrimSpace(name) == ""
	}))
}

// optionalAddress is for a listener without which limits still hold.
func optionalAddress(from []string) (string, error) {
	addr := strings.TrimSpace(from[0])
	if addr != "" && settings.Address(new(string), "").Set(addr) != nil {
		return "", warning(fmt.Sprintf("%q is not a host and port, so that port stays closed", addr))
	}
	return addr, nil
}

func optionalHostAndPort(from []string) (string, error) {
	addr, _ := hostAndPort(from)
	return optionalAddress([]string{addr})
}
