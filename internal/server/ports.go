package server

import (
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// ports are the open sockets of the listeners. metrics and debug may be nil.
type ports struct{ grpc, http, metrics, debug net.Listener }

// openPorts opens the ports. If it fails, it leaves none open.
func openPorts(given ListenerSettings, origins settings.Origins, log *slog.Logger) (ports, error) {
	if given.MetricsAddr != "" && !strings.HasPrefix(given.MetricsPath, "/") {
		return ports{}, origins.Blame("metrics-path", fmt.Errorf("%q is not a path such as /metrics", given.MetricsPath))
	}
	var opened ports
	for _, port := range []struct {
		setting, addr string
		listener      *net.Listener
		optional      bool
	}{
		{"grpc-addr", given.GRPCAddr, &opened.grpc, false},
		{"http-addr", given.HTTPAddr, &opened.http, false},
		{"metrics-addr", given.MetricsAddr, &opened.metrics, given.ExtraPortsOptional},
		{"debug-addr", given.DebugAddr, &opened.debug, given.ExtraPortsOptional},
	} {
		if port.addr == "" {
			continue
		}
		listener, err := listen(port.addr)
		switch {
		case err == nil:
			*port.listener = listener
		case port.optional:
			log.Warn("a port stays closed; limits hold without it", "cause", origins.Blame(port.setting, err))
		default:
			opened.close()
			return ports{}, origins.Blame(port.setting, err)
		}
	}
	return opened, nil
}

func (p ports) close() {
	for _, listener := range []net.Listener{p.grpc, p.http, p.metrics, p.debug} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}
