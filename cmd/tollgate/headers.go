package main

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tollgate-rls/tollgate/internal/rls"
)

// headerNames is the flag that names the three limit headers.
type headerNames rls.HeaderNames

func (h *headerNames) Type() string   { return "limit,remaining,reset" }
func (h *headerNames) String() string { return h.Limit + "," + h.Remaining + "," + h.Reset }

func (h *headerNames) Set(text string) error {
	names := strings.Split(text, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	if len(names) != 3 || slices.ContainsFunc(names, func(name string) bool { return !httpguts.ValidHeaderFieldName(name) }) {
		return fmt.Errorf("%q is not three header names, such as X-Limit,X-Remaining,X-Reset", text)
	}
	h.Limit, h.Remaining, h.Reset = names[0], names[1], names[2]
	return nil
}
