package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollgate-rls/tollgate/internal/gateway/starter"
)

func newInitCommand() *cobra.Command {
	var backend string
	cmd := &cobra.Command{
		Use:     "init [FOLDER]",
		Short:   "Write starter rules and an Envoy config for them; nothing is overwritten",
		Example: "  tollgate init my-api --backend 127.0.0.1:3000",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder := "."
			if len(args) == 1 {
				folder = args[0]
			}
			files, err := starter.Files(backend)
			if err != nil {
				return err
			}
			written, err := starter.Write(folder, files)
			for _, path := range written {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), "wrote", path)
			}
			if err != nil {
				return err
			}
			if len(written) == 0 {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), "the files are there already")
			}
			printNextSteps(cmd.OutOrStdout(), folder, backend)
			return nil
		},
	}
	cmd.Flags().StringVar(&backend, "backend", "", "`host:port` of your API; without it, Envoy calls a stand-in that is written too")
	return cmd
}

func printNextSteps(out io.Writer, folder, backend string) {
	var commands []string
	if folder != "." {
		commands = append(commands, "cd "+shellWord(folder))
	}
	commands = append(commands, starter.ServeCommand(backend)+" &")
	if backend == "" {
		// Without that flag, a second Envoy on one machine does not start.
		commands = append(commands, "envoy -c "+starter.DemoBackendPath+" --disable-hot-restart --log-level warn &")
	}
	commands = append(commands, "envoy -c "+starter.EnvoyPath+" --disable-hot-restart --log-level warn &")
	_, _ = fmt.Fprintf(out, `
Start Tollgate and Envoy, which must be 1.36 or later:

  %s

Give them a few seconds, and then call the API. With no key, the 11th call in a row gets a 429:

  curl -i http://127.0.0.1:10000/
`, strings.Join(commands, "\n  "))
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text if a shell would not take it as one word.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
