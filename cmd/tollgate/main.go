// Command tollgate is a rate limit service for Envoy.
package main

import (
	"fmt"
	"os"

	"github.com/tollgate-rls/tollgate/internal/cli"
)

func main() {
	if err := cli.NewCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
