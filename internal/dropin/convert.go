package dropin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/rulefiles"
	"github.com/tollgate-rls/tollgate/internal/settings"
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
	if from[0] == "" {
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

// collectorURL finds the collector as the OpenTelemetry SDK does.
func collectorURL(from []string) (string, error) {
	forTraces, forAll := from[0], from[1]
	insecure := from[2] == "true"
	overHTTP := !strings.EqualFold(from[3], "grpc")
	local := "https://localhost:4317"
	if overHTTP {
		local = "https://localhost:4318"
	}
	collector, err := url.Parse(cmp.Or(forTraces, forAll, local))
	if err != nil || collector.Host == "" {
		return "", errors.New("it must be a URL such as http://collector:4318")
	}
	if insecure {
		collector.Scheme = "http"
	}
	if forTraces == "" && overHTTP {
		collector = collector.JoinPath("v1", "traces")
	}
	return collector.String(), nil
}

// ruleFolder returns the folder of the rule files. It fails if envoyproxy/ratelimit
// would load a file that Tollgate would not, since that file's limits would be lifted.
func ruleFolder(from []string) (string, error) {
	folder := filepath.Join(from[0], from[1], from[2])
	watchesRoot, readsDotFiles := from[3] == "true", from[4] != "true"

	listing, _ := rulefiles.List(folder) // loading reports its faults
	missed := listing.Skipped
	if watchesRoot {
		missed = append(missed, pathsWithPrefix(filepath.Dir(folder), filepath.Base(folder)+".")...)
	}
	if readsDotFiles {
		for _, path := range pathsWithPrefix(folder, ".") {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				missed = append(missed, path)
			}
		}
	}
	if len(missed) > 0 {
		return "", fmt.Errorf("envoyproxy/ratelimit reads %s as rules, but Tollgate reads only *.yaml and *.yml in %s, with no leading dot; rename or remove",
			strings.Join(missed, ", "), folder)
	}
	return folder, nil
}

// pathsWithPrefix returns the entries of a folder whose names start with prefix.
func pathsWithPrefix(folder, prefix string) (paths []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}
