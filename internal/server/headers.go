package server

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tollgate-rls/tollgate/internal/gateway/rls"
)

// headerNamesFlag is the flag that names the three limit headers. An empty name leaves its header out.
type headerNamesFlag rls.HeaderNames

func (h *headerNamesFlag) Type() string   { return "limit,remaining,reset" }
func (h *headerNamesFlag) String() string { return h.Limit + "," + h.Remaining + "," + h.Reset }

func (h *headerNamesFlag) Set(text string) error {
	names := strings.Split(text, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	isInvalid := func(name string) bool { return name != "" && !httpguts.ValidHeaderFieldName(name) }
	if len(names) != 3 || slices.ContainsFunc(names, isInvalid) {
		return fmt.Errorf("%q is not three header names, such as X-Limit,X-Remaining,X-Reset", text)
	}
	h.Limit, h.Remaining, h.Reset = names[0], names[1], names[2]
	return nil
}
