package dropin

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// The converters of the variables for tracing.

// collectorURL finds the collector as the OpenTelemetry SDK does.
func collectorURL(from []string) (string, error) {
	forTraces, forAll := strings.TrimSpace(from[0]), strings.TrimSpace(from[1])
	insecure := strings.EqualFold(strings.TrimSpace(from[2]), "true")
	overHTTP := !strings.EqualFold(from[3], "grpc")
	local := "https://localhost:4317"
	if overHTTP {
		local = "https://localhost:4318"
	}
	collector, err := url.Parse(cmp.Or(forTraces, forAll, local))
	if err != nil || collector.Hostname() == "" {
		return "", warning("tracing is off, because this is not a URL such as http://collector:4318")
	}
	// The SDK sends no user or password, and uses TLS for any scheme but http.
	collector.User = nil
	if insecure {
		collector.Scheme = "http"
	} else if collector.Scheme != "http" {
		collector.Scheme = "https"
	}
	if forTraces == "" && overHTTP {
		collector = collector.JoinPath("v1", "traces")
	}
	return collector.String(), nil
}

func otlpProtocol(from []string) (string, error) {
	return cmp.Or(strings.TrimSpace(from[0]), "http"), nil
}

// serviceName returns the first name that is set, or else that of envoyproxy/ratelimit.
func serviceName(from []string) (string, error) {
	return cmp.Or(strings.TrimSpace(from[0]), strings.TrimSpace(from[1]), "RateLimit"), nil
}

// sampleRate takes a rate above 1 for 1, and one below 0 for 0.
func sampleRate(from []string) (string, error) {
	text := strings.TrimSpace(from[0])
	if text == "" {
		return "", nil
	}
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return "", errors.New("it must be a number from 0 to 1")
	}
	return strconv.FormatFloat(min(1, max(0, rate)), 'g', -1, 64), nil
}
